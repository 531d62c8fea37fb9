import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sparkgrade.errors import DataError
from sparkgrade.model.grade_sheet import GradeSheet, Row
from sparkgrade.text import tidy

CLEAN = """sample,grade,other_names,group,caveat
RM-1,42CrMo4,1.7225 | 4140,,
RM-2,42CrMo4,,,
RM-3,C35,,C35/C45,carbon not verified
RM-4,C45,1.0503,C35/C45,
"""


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("sheet") / "grades.csv"

    def read(content):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return GradeSheet.load(path)

    return read


def test_every_name_leads_to_its_grade_or_group(load):
    sheet = load(CLEAN)
    assert {sheet.reported(name) for name in ("RM-1", "RM-2", "4140", "1.7225")} == {"42CrMo4"}
    assert {sheet.reported(name) for name in ("RM-3", "C45", "1.0503")} == {"C35/C45"}
    assert sheet.reported("S355") == "S355"
    assert (sheet.caveat("C35/C45"), sheet.caveat("42CrMo4")) == ("carbon not verified", None)


def test_a_group_has_a_caveat_even_where_the_sheet_gives_none(load):
    assert load("grade,group\nC35,C\nC45,C").caveat("C") == "C35, C45 are not told apart"


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace(" ", "\u00a0"),
        CLEAN.replace("\n", ",remarks\n"),
        CLEAN.replace("\n", ",,\n") + ",,,,\n\n",
        "Grades of line 2\n\n"
        + CLEAN.replace("sample,grade,other_names", "Sample,GRADE,Other names"),
        CLEAN.replace("1.7225 | 4140", '"1.7225; 4140"'),
    ],
)
def test_a_sheet_reads_the_same_however_it_was_saved(load, saved):
    assert load(saved) == load(CLEAN)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "RM-5,C60,4140,,", "'4140' stands for both"),
        (CLEAN + "RM-5,C45,,,", "'C45' stands for both"),
        (CLEAN + "RM-5,,,,", "line 6 has no grade"),
        (CLEAN + "RM-5,C60,1.0601,1060,,x", "line 6 has a cell under no heading"),
        (CLEAN.replace("group", "grop"), "grop"),
        ("sample,grade\n", "no rows"),
        ("a,b\n1,2", "headings: 'grade'"),
        ("sample,grade\n1,Stähl".encode("cp1252"), "UTF-8"),
    ],
)
def test_an_ambiguous_sheet_is_refused_with_the_cause(load, content, message):
    with pytest.raises(DataError, match=message):
        load(content)


@given(
    st.lists(st.text("ab=+-@'\",;é1. ", min_size=1).map(tidy).filter(bool), min_size=1, unique=True)
)
def test_names_survive_a_save_and_none_becomes_a_formula(load, names):
    sheet = GradeSheet(tuple(Row(name, name) for name in names))
    assert load(sheet.to_bytes()) == sheet
    rows = csv.reader(sheet.to_bytes().decode().splitlines())
    assert not any(cell.startswith(tuple("=+-@")) for row in rows for cell in row)
