from hypothesis import given
from hypothesis import strategies as st

from sparkgrade.line.sequence import SequenceCounter


@given(st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 60))))
def test_counts_agree_with_keeping_every_number(frames):
    counter, seen, gaps, late, repeats = SequenceCounter(), {}, 0, 0, 0
    for run, seq in frames:
        counter.see(run, seq)
        before = seen.setdefault(run, set())
        repeats += seq in before
        late += seq not in before and seq < max(before, default=0)
        gaps += max(seq - max(before, default=seq) - 1, 0)
        before.add(seq)
    assert (counter.gaps, counter.late, counter.repeats) == (gaps, late, repeats)


def test_a_huge_jump_is_counted_and_old_runs_are_forgotten():
    counter = SequenceCounter()
    counter.see("a", 0)
    counter.see("a", 2**62)
    for run in range(1000):
        counter.see(str(run), 0)
    counter.see("a", 2**62)
    assert (counter.gaps, counter.repeats) == (2**62 - 1, 0)
