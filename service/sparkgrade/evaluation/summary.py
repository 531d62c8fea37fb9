"""A report's figures in words and in one table, for the terminal and the page alike."""

from itertools import islice

from sparkgrade.evaluation.figures import ModelFigures, Report, Spread
from sparkgrade.evaluation.scores import confused_pairs
from sparkgrade.model.manifest import Scores

_NAMED_PAIRS = 5


def percent(spread: Spread | None) -> str:
    return f"{100 * spread.mean:.2f} ± {100 * spread.deviation:.2f}" if spread else "-"


def confusions(scores: Scores) -> str:
    pairs = confused_pairs(scores, least_share=0.01)
    if not pairs:
        return "No grade is taken for another on as much as 1 % of its frames."
    named = [f"{a} and {b} ({share:.0%})" for (a, b), share in islice(pairs.items(), _NAMED_PAIRS)]
    more = f"; and {len(pairs) - len(named)} more pairs" if len(pairs) > len(named) else ""
    return f"Grades that get confused, with the share of one's frames: {'; '.join(named)}{more}."


def comparison_rows(report: Report) -> list[tuple[str, ...]]:
    """The heading, then one row a model."""
    other = (f"accuracy, {report.other_split}",) if report.other_split else ()
    heading = ("model", "accuracy %", "macro F1 %", "micro AUC", "macro AUC", "s to train")
    rows = [(*heading, "ms a frame", "MB", *other)]
    for model in report.models:
        rows.append((*_cells(model), *(percent(model.other_split) for _ in other)))
    return rows


def _cells(model: ModelFigures) -> tuple[str, ...]:
    quality = model.quality
    if not quality:
        return (f"{model.name} (skipped)", *"-" * 7)
    numbers = (
        (quality.micro_auc, ".4f"),
        (quality.macro_auc, ".4f"),
        (model.training_s, ".0f"),
        (model.frame_ms, ".2f"),
        (model.size_bytes and model.size_bytes / 1e6, ".1f"),
    )
    return (
        f"{model.name} (cut down)" if model.limitation else model.name,
        percent(quality.accuracy),
        percent(quality.macro_f1),
        *("-" if value is None else format(value, form) for value, form in numbers),
    )
