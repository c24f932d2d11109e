"""Tables as people save them give the clean result, or a message that names the cause."""

import gzip

import numpy as np
import pytest

from crowd.io.trajectories import TrajectoryWarning, read_trajectories

pytestmark = pytest.mark.filterwarnings("error::crowd.io.trajectories.TrajectoryWarning")

ROWS = [(name, frame, 512_345.0625 + frame / 8, -1.5 * name) for name in (1, 2, 3) for frame in range(8)]


def table(header="id,frame,x,y", pattern="{0},{1},{2},{3}", rows=ROWS):
    return "".join(f"{line}\n" for line in [header, *(pattern.format(*row) for row in rows)])


CLEAN = table()


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        (tmp_path / "people.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_trajectories(tmp_path / "people.csv", **options)

    return read


def assert_clean(tracks):
    assert tracks.ids.tolist() == [row[0] for row in ROWS]
    np.testing.assert_allclose(tracks.times, [row[1] / 10 for row in ROWS], atol=1e-12)
    np.testing.assert_allclose(tracks.positions, [row[2:] for row in ROWS], rtol=0, atol=1e-9)


FORMS = {
    "clean": CLEAN,
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": table(pattern='{0},{1},"{2}","{3}"').replace(".", ","),
    "grouped thousands": table(pattern='{0},{1},"{2:,}",{3}'),
    "tabs and text": table("id\tnote\tframe\tx\ty", "{0}\tgate {0}\t{1}\t{2}\t{3}"),
    "blanks and tabs": table("id frame x y", "  {0} {1}\t{2}   {3} "),
    "byte-order mark": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows-1252": ("Jülich, Lauf 3,,\n" + CLEAN).encode("cp1252"),
    "old line ends": CLEAN.replace("\n", "\r"),
    "titles": "sep=,\nRun,3,2024,5\n\n" + CLEAN,
    "commented header": table("# format: id frame x y\n# with id frame x y", "{0} {1} {2} {3} 0"),
    "blank rows": CLEAN.replace("\n2,0", "\n\n,,,\n# pause\n2,0") + "\n\n",
    "repeated header": CLEAN.replace("\n2,0", "\nid,frame,x,y\n2,0"),
    "case and order": table("Y, Pos X, Agent ID, FRAME", "{3}, {2}, {0}, {1}"),
    "index column": table(",id,frame,x,y", "9,{0},{1},{2},{3}"),
    "trailing delimiter": table(pattern="{0},{1},{2},{3},"),
    "float ids": table(pattern="{0}.0,{1}.0,{2},{3}"),
    "unsorted and repeated": table(rows=ROWS[::-1] + ROWS[:2]),
    "typeset minus": CLEAN.replace("-", "\u2212"),
    "gzip": gzip.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("form", FORMS)
def test_forms_give_the_clean_result(read, form):
    assert_clean(read(FORMS[form], unit="m", fps=10))


@pytest.mark.parametrize(
    "content",
    [
        table(
            "# framerate: 10 fps\n# id frame x/cm y/cm",
            "{} {} {} {}",
            [(*r[:2], 100 * r[2], 100 * r[3]) for r in ROWS],
        ),
        table(
            "#framerate: 10.00\n#X,Y,Z: the agents coordinates (in metres)\n#ID\tFR\tX\tY", "{}\t{}\t{}\t{}"
        ),
        table("id time [ms] x [m] y [m]", "{0} {1}00 {2} {3}"),
        table("id,time,x,y\n,s,m,m", "{0},0.{1},{2},{3}"),
        table("id,t,x_m,y_m", "{0},00:00:00.{1},{2},{3}"),
        table("# unit: m\nid,timestamp,x,y", "{0},1970-01-01T01:00:00.{1}+01:00,{2},{3}"),
    ],
)
def test_stated_units_and_rates_are_used(read, content):
    assert_clean(read(content))


def test_unstated_unit_and_rate_are_refused_with_the_speeds(read):
    with pytest.raises(
        ValueError, match=r"(?s)unit=.*--unit.*fps=.*--fps.*--unit m --fps 10 gives 1\.25 m/s"
    ):
        read(CLEAN)
    with pytest.raises(ValueError, match=r"(?s)state its unit\..*--unit cm gives 0\.0125 m/s"):
        read("# speeds in m/s\n" + CLEAN, fps=10)


def test_columns_without_a_header_are_told_by_their_numbers_and_announced(read):
    for pattern, order in (("{0} {1} {2} {3}", "id,frame,x,y"), ("{1} {0} {2} {3}", "frame,id,x,y")):
        with pytest.warns(TrajectoryWarning, match=f"columns are {order}"):
            assert_clean(read(table("", pattern), unit="m", fps=10))
    with pytest.warns(TrajectoryWarning, match="columns are frame,id,x,y;|1 rows have no position"):
        assert_clean(read(table("", "{1};{0};{2};{3};") + "8;3;NaN;NaN;", unit="m", fps=10))
    with pytest.raises(ValueError, match=r"no header.*--columns"):
        read(table("", "{2} {3} {0} {1}"), unit="m", fps=10)
    assert_clean(read(table("", "{2} a {3} {0} {1}"), unit="m", fps=10, columns="x,_,y,id,frame"))
    assert_clean(read(table("who,when,east,north"), unit="m", fps=10, columns="id,frame,x,y"))


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "no rows of numbers"),
        (b"PK\x03\x04", {}, "save the table as CSV"),
        (gzip.compress(CLEAN.encode())[:-20], {}, "cut short"),
        (table("id,frame,east,y"), {}, "no column of id, frame, east, y is x"),
        (table("id,frame,x,X"), {}, "two columns for x"),
        (table("id,frame,x/m,y/cm"), {}, "x in m and y in cm"),
        (CLEAN + "3,8,5", {}, "line 26: '3,8,5' has 3 values, not 4"),
        (CLEAN + "3,8,oops,5", {}, "line 26: x is 'oops'"),
        (table("frame,id,x,y") + "#DIV/0!,3,5,5", {}, "line 26: frame is '#DIV/0!'"),
        (CLEAN + "3,8,inf,5", {}, "line 26: x is 'inf'"),
        (CLEAN + ",8,5,5", {}, "line 26: the id is ''"),
        (CLEAN + "3,7,5,5", {}, r"id 3 is in two places at 0\.7 s"),
        (CLEAN.replace(".", ","), {}, "6 values stand under 4 names.*decimal commas"),
        (CLEAN.replace(",", ";") + "3;8;0,5;1", {}, "line 26.*different decimal marks"),
        (CLEAN, {"columns": "id,frame,x,why"}, "columns has 'why'"),
        (CLEAN, {"columns": "id,frame,x,_,y"}, "lists 5 columns, but .* has 4"),
        (CLEAN, {"unit": "yards"}, "unit is 'yards'"),
        (CLEAN, {"fps": float("nan")}, "fps is nan"),
    ],
    ids=lambda value: value if isinstance(value, str) and 0 < len(value) < 60 else "",
)
def test_the_cause_is_named(read, content, options, message):
    with pytest.raises(ValueError, match=message):
        read(content, **{"unit": "m", "fps": 10, **options})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "3,8,,\n3,9,NA,NA\n", "2 rows have no position"),
        (CLEAN + "Total,84,9,9\n", "line 26 is taken for a total"),
        (table("id,frame,x/cm,y/cm"), "though the source says cm"),
    ],
    ids=["missing", "total", "overruled"],
)
def test_what_is_left_out_or_overruled_is_flagged(read, content, message):
    with pytest.warns(TrajectoryWarning, match=message):
        assert_clean(read(content, unit="m", fps=10))


def test_an_implausible_speed_is_flagged_with_its_likely_cause(read):
    with pytest.warns(TrajectoryWarning, match=r"0\.0125 m/s.*--unit m\) would give 1\.25"):
        read(CLEAN, unit="cm", fps=10)
    with pytest.warns(TrajectoryWarning, match="longitude"):
        read(table(rows=[(1, frame, 6.4 + frame * 1e-6, 50.9) for frame in range(9)]), unit="m", fps=10)


@pytest.mark.parametrize("ids", [("7", "007", "1.10"), ("1.1", "1.10", "a b"), (2**62 + 1, 2**62 + 2, 5)])
def test_ids_stay_distinct(read, ids):
    tracks = read(table(rows=[(ids[row[0] - 1], *row[1:]) for row in ROWS]), unit="m", fps=10)
    assert set(tracks.ids.tolist()) == set(ids)


@pytest.mark.parametrize(
    ("name", "value", "heights"),
    [
        ("z", "1.{0}5", [1.15, 1.25, 1.35]),
        ("z", "1.76", None),  # a placeholder
        ("z", "1.42", [1.42] * 3),  # a class of pupils
        ("z", "1.{1}", None),  # stairs
        ("height_cm", "17{0}", [1.71, 1.72, 1.73]),
    ],
)
def test_body_heights(read, name, value, heights):
    tracks = read(table(f"id,frame,x,y,{name}", "{0},{1},{2},{3}," + value), unit="m", fps=10)
    assert tracks.heights is None if heights is None else tracks.heights[::8] == pytest.approx(heights)
