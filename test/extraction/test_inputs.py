"""Schema files, guidelines, tables of reports and dates, as users write them."""

from datetime import datetime
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from dragon_baseline.errors import InputError
from dragon_baseline.extraction.guideline import load_guideline, parse_guideline
from dragon_baseline.extraction.sections import fields_for, join_sections
from dragon_baseline.fields.field import TYPES
from dragon_baseline.fields.schema import BUILT_IN, load_schema
from dragon_baseline.tables.dates import read_dates
from dragon_baseline.text.dates import DateOrder
from dragon_baseline.text.sections import split_sections
from dragon_baseline.text.splitting import split_sentences

FIELD = '[fields.mass]\ntype = "yes/no"\ndescription = "a mass"\n'


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[fields.mass\n", "not valid TOML: Expected ']' at the end of a table declaration (at line 1"),
        ("", "fields: is missing"),
        ('[fields]\nmass = "a mass"', "fields.mass: must be a table"),
        ('[fields.mass]\ntype = "yes/no"', "fields.mass.description: is missing"),
        (FIELD.replace("description", "descripton"), "fields.mass.descripton: unknown key; there are type, desc"),
        (FIELD.replace("yes/no", "boolean"), "fields.mass.type: must be 'choice' or 'date' or"),
        (FIELD.replace("yes/no", "choice"), "fields.mass: a choice needs 'choices'"),
        (FIELD.replace("yes/no", "choice") + 'choices = ["a", "A"]', "fields.mass: the choice 'a' is repeated"),
        (FIELD + 'unit = "mm"', "fields.mass: only the type 'number' has 'unit'"),
        (FIELD + FIELD.replace("mass]", "Mass]"), "the field name 'mass' is repeated"),
        (FIELD.replace("mass]", "status]"), "the field name 'status' is repeated or reserved"),
        ("format_version = 2\n" + FIELD, "format_version: is 2, but this release reads version 1"),
        (FIELD + '[[examples]]\ntext = "Mass."\nanswers = {mass = 3}', "example 1: 'mass': must be of the type yes/no"),
        (FIELD + '[[examples]]\ntext = "Mass."\nanswers = {cyst = true}', "example 1: 'cyst' is not one of mass"),
        ("x = " + "[" * 5000, "nested too deeply"),
    ],
)
def test_a_wrong_schema_gets_its_place_and_cause(desk, content, message):
    desk.write("mine.toml", content)
    assert desk.refusal("extract in.csv out.csv --schema mine.toml --text text").startswith(f"mine.toml: {message}")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_schema_as_an_editor_saves_it(tmp_path, encoding):
    text = '[fields."Gefäß"]\r\ntype = "Yes-No"\r\ndescription = "ein verengtes Gefäß"\r\n'
    (tmp_path / "mine.toml").write_bytes(text.encode(encoding))
    assert load_schema(str(tmp_path / "mine.toml")).fields["Gefäß"].type == "yes/no"


def test_the_built_in_schemas_and_their_guidelines():
    stroke, cases, lunguage = map(load_schema, BUILT_IN)
    assert (len(stroke.fields), len(cases.fields), len(lunguage.fields["entities"].columns)) == (10, 14, 3 + 16)
    english, german = (load_guideline(choice, stroke, "stroke-ct") for choice in (None, "DE"))
    assert english.by_field.keys() == german.by_field.keys() and len(english.by_field) == 5
    assert "Beurteilung" in german.general and not load_guideline("none", stroke, "stroke-ct").general


def test_only_a_heading_that_names_a_field_limits_a_rule_to_it():
    guideline = parse_guideline("A\n## Vessel Occlusion:\nB\n# Hedges\nC\n# Aneurysma\nD", load_schema("stroke-ct"))
    assert (guideline.general, guideline.by_field) == ("A\n# Hedges\nC", {"vessel_occlusion": "B", "aneurysm": "D"})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--schema stroke --text text", "--schema stroke: no such file, and not one of stroke-ct"),
        ("--schema lunguage --text report", "in.csv: no column is named 'report'; there are"),
        ("--schema lunguage --text text --id who", "in.csv: row 3: column 'who' repeats the id of row 2"),
        ("--schema lunguage --text text --patient who --date day", "in.csv: row 3, column 'day': not a whole date"),
        ("--schema lunguage --text text --patient who", "Timelines need both --patient and --date"),
        ("--schema lunguage --text text --repeats 3", "--repeats needs a language model"),
        ("--schema lunguage --text text --review", "--review is not for --schema lunguage"),
        ("--schema stroke-ct --text text --guideline fr", "--guideline fr: no such file, and not one of de, en, none"),
        ("--schema lunguage --text text --per who", "--per is not for --schema lunguage"),
        ("--schema stroke-ct --text text --rule a=any", "--rule goes with --per"),
        ("--schema stroke-ct --text text --per who --rule aneurysm=latest", "'aneurysm' is taken from the latest"),
        ("--schema stroke-ct --text text --examples in.csv", "in.csv: --examples needs reports with values under"),
        ("--schema case-report --text text --certainty", "--certainty is for yes/no fields"),
    ],
)
def test_wrong_input_is_refused_before_any_work(desk, arguments, message):
    desk.write("in.csv", "who,day,text\np1,2024-01-31,Secret edema.\np1,2024-02-31,Secret mass.\n")
    refusal = desk.refusal(f"extract in.csv out.csv {arguments}")
    assert refusal.startswith(message) and "Secret" not in refusal and "02-31" not in refusal
    assert [path.name for path in Path().iterdir()] == ["in.csv"]


def dates(*cells, order=None):
    return read_dates({f"row {number}": cell for number, cell in enumerate(cells, start=1)}, order)


@pytest.mark.parametrize(
    "cell",
    ["2024-03-05", "2024/3/5", "20240305", " 5 March 2024", "Mar 5, 2024", "05-MAR-24", "5.3.2024", "5. März 2024"],
)
def test_spellings_of_a_date(cell):
    assert dates(cell) == [datetime(2024, 3, 5)]


def test_a_column_settles_its_own_order():
    assert dates("05/03/2024 14:30", "25/03/2024")[0] == datetime(2024, 3, 5, 14, 30)
    assert dates("05/03/2024", "03/25/2024", "2024-03-05T08:00:00Z")[::2] == [
        datetime(2024, 5, 3),
        datetime(2024, 3, 5, 8),
    ]
    assert dates("05/03/2024", order=DateOrder.MONTH_FIRST) == [datetime(2024, 5, 3)]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/01/2024", "05/03/2024"], "row 2: day and month could be either way round"),
        (["25/03/2024", "03/25/2024"], "row 2: the date does not have the order dmy"),
        *(([cell], "row 1: not a whole date") for cell in ("March 2024", "5 March", "45356", "soon", "2024-13-01")),
        ([" "], "row 1: the date is empty"),
    ],
)
def test_a_date_is_never_guessed(cells, message):
    with pytest.raises(InputError, match=message):
        dates(*cells)


def test_sentences():
    text = "1. V.a. Stenose der A. carotis, ca. 1.5 cm.Dr. Who knows of\nit.\n- Second\n2) Third! . "
    assert split_sentences(text) == [
        "V.a. Stenose der A. carotis, ca. 1.5 cm.",
        "Dr. Who knows of\nit.",
        "Second",
        "Third!",
    ]


def test_a_wrapped_line_goes_on_and_a_short_one_ends():
    wrapped = "A line that is just long enough to be wrapped, ending\r\n 3 cm above the\nSVC."
    assert split_sentences(f"no effusion\ncardiomegaly\n{wrapped}") == ["no effusion", "cardiomegaly", wrapped]


@given(st.lists(st.sampled_from(["Exam:", "# Skin\n", "mild rash", ". ", "\n", "IMPRESSION:", " ", "10:30"])))
def test_sections_lose_no_text(pieces):
    text = "Start " + "".join(pieces) + "\nend"
    assert join_sections(split_sections(text)) == text


@pytest.mark.parametrize(
    ("heading", "count"),
    [
        ("Neurological examination", 2),
        ("Discussion", 0),
        ("Diagnoses", 14),
        ("Genetic testing", 14),
        ("Heart and lungs", 14),
        ("", 14),
    ],
)
def test_headings_route_by_whole_words(heading, count):
    assert len(fields_for(heading, load_schema("case-report"))) == count


def test_the_schema_in_the_docs_is_valid(tmp_path):
    page = (Path(__file__).parents[2] / "docs/fields.md").read_text(encoding="utf-8")
    (tmp_path / "mine.toml").write_text(page.partition("```toml")[2].partition("```")[0], encoding="utf-8")
    assert {field.type for field in load_schema(str(tmp_path / "mine.toml")).fields.values()} == set(TYPES)
