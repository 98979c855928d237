"""One small file as people, Windows and spreadsheets save it: the same tracks, or a clear cause."""

import bz2
import gzip
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

import arhmm_jax as ah
from tests.fixes import assert_refused, facts, walk

CLEAN = """\
id,time,x,y,temp,note
007,2024-06-13 23:00:00,512300.5,-4200.25,12.5,a
007,2024-06-13 23:30:00,512303.5,-4196.25,1013.75,b
007,2024-06-14 00:00:00,512303.5,-4190.25,,
007,2024-06-14 00:30:00,,,11.0,c
007,2024-06-14 01:00:00,512290.75,-4180.5,10.5,d
007,2024-06-14 02:00:00,512280.75,-4180.5,10.5,e
007,2024-06-14 02:30:00,512280.75,-4170.5,9.25,f
Zoë,2024-07-01 12:00:00,498000.0,100.0,20.5,g
Zoë,2024-07-01 12:30:00,498005.0,112.0,21.5,h
Zoë,2024-07-01 13:00:00,498005.0,120.0,22.5,i
"""
TABLE = pd.DataFrame([row.split(",") for row in CLEAN.splitlines()[1:]])
TABLE.columns = CLEAN.splitlines()[0].split(",")
TIMES = pd.to_datetime(TABLE["time"])


@pytest.fixture
def read(tmp_path):
    def read(content, name="walk.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return ah.read_tracks(tmp_path / name, **options)

    return read


def assert_same(tracks, clean):
    assert_frame_equal(tracks[clean.columns].reset_index(drop=True), clean.reset_index(drop=True))


def saved(table, **options):
    return table.to_csv(index=False, lineterminator="\n", **options)


def with_times(spelling):
    return saved(TABLE.assign(time=TIMES.dt.strftime(spelling)))


def with_numbers(spell, sep):
    numbers = {c: [cell and spell(float(cell)) for cell in TABLE[c]] for c in ("x", "y", "temp")}
    return saved(TABLE.assign(**numbers), sep=sep)


def with_line(number, text):
    lines = CLEAN.splitlines(keepends=True)
    return "".join([*lines[: number - 1], text, *lines[number - 1 :]])


def with_missing(word):
    return saved(TABLE.assign(**{c: TABLE[c].replace("", word) for c in ("x", "y", "temp")}))


def test_the_clean_file(read, capsys):
    tracks = read(CLEAN)
    assert list(tracks.columns[:7]) == ["id", "segment", "time", "x", "y", "step", "angle"]
    assert list(tracks.index) == [0, 1, 2, 3, 4, -1, 5, 6, 7, 8, 9]
    assert list(tracks["id"].unique()) == ["007", "Zoë"]
    assert tracks["time"][-1] == pd.Timestamp("2024-06-14 01:30", tz="UTC")
    nan = np.nan
    assert_allclose(tracks["step"], [5, 6, nan, nan, nan, nan, 10, nan, 13, 8, nan])
    assert_allclose(tracks["angle"].dropna(), np.arctan([3 / 4, 5 / 12]))
    assert_allclose(tracks["temp"][:3], [12.5, 1013.75, nan])
    printed = capsys.readouterr().out
    assert printed == facts(tracks)["summary"] + "\n"
    for part in ["10 rows", "2 tracks", "30 min", "2 segments", "1 row added", "0 are zero"]:
        assert part in printed
    read(CLEAN, quiet=True)
    assert capsys.readouterr().out == ""


SWAPPED = str.maketrans(",.", ".,")
SAME = {
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 4),
    "no last line end": CLEAN.rstrip(),
    "tabs": saved(TABLE, sep="\t"),
    "semicolons": saved(TABLE, sep=";"),
    "bars": saved(TABLE, sep="|"),
    "spaces, as R's write.table": saved(TABLE, sep=" ", quoting=1),
    "decimal commas": with_numbers(lambda v: str(v).replace(".", ","), ";"),
    "decimal commas in quotes": with_numbers(lambda v: str(v).replace(".", ","), ","),
    "thousands with commas": with_numbers("{:,}".format, ","),
    "thousands with points": with_numbers(lambda v: f"{v:,}".translate(SWAPPED), ";"),
    "thousands with spaces": with_numbers(lambda v: f"{v:_}".replace("_", "\u00a0"), ";"),
    "exponents": with_numbers("{:.9E}".format, ","),
    "true minus signs": with_numbers(lambda v: str(v).replace("-", "\u2212"), ","),
    "all in quotes": saved(TABLE, quoting=1),
    "spaces after commas": CLEAN.replace(",", ", "),
    "spaces before quotes": saved(TABLE, quoting=1).replace('","', '", "'),
    "spaces around cells": CLEAN.replace("007,", " 007 ,", 1).replace(",512303.5,", ", 512303.5 ,"),
    "accent as two characters": CLEAN.replace("ë", "e\u0308", 1),
    "title": "Terns of 2024\n\n" + CLEAN,
    "title from a spreadsheet": "Terns; x and y,,,,,\n,,,,,\n" + CLEAN,
    "export details": 'Model: 5" tag\nLatitude,47.1\n# Columns are id, x, y\n' + CLEAN,
    "a place above the header": "Site,Latitude,Longitude\nCape,47.1,8.2\n\n" + CLEAN,
    "comment with a cell per column": with_line(4, "# restarted, battery low, 3.2, 4, ,\n"),
    "aligned with spaces": TABLE.replace("", "NA")
    .assign(time=TIMES.map(lambda t: t.isoformat()))
    .to_string(index=False),
    "sep line": "sep=;\n" + saved(TABLE, sep=";"),
    "commented header": "# " + CLEAN,
    "units row": with_line(2, ",(UTC),m,m,°C,\n"),
    "blank line": with_line(4, "\n"),
    "line of spaces": with_line(4, "   \n"),
    "empty row": with_line(4, ",,,,,\n"),
    "comment": with_line(4, "# battery changed, all well\n"),
    "repeated header": with_line(9, CLEAN.splitlines(keepends=True)[0]),
    "empty rows below": CLEAN + ",,,,,\n\n,,,,,\n",
    "footer": CLEAN + "End of export\n",
    "total row": CLEAN + "Total,,,,,\n",
    "last line cut short": CLEAN + "Zoë,2024-07-01 13:30:00,498005.0,1",
    "trailing commas": CLEAN.replace("\n", ",\n"),
    "trailing commas below the header": re.sub(r"(?<!note)\n", ",\n", CLEAN),
    "one trailing comma": CLEAN.replace("d\n", "d,\n"),
    "empty last cells left off": CLEAN.replace("-4190.25,,", "-4190.25"),
    "R's row names": TABLE.to_csv(lineterminator="\n"),
    "column order": saved(TABLE.iloc[:, ::-1]),
    "row order": saved(TABLE.iloc[[6, 9, 2, 0, 8, 4, 1, 7, 5, 3]]),
    "repeated rows": saved(TABLE.iloc[[0, 1, 1, 2, 3, 3, 4, 5, 6, 7, 8, 9, 0]]),
    "other names": CLEAN.replace("id,time,x,y", " Animal ID ,Date.Time,EASTING (m),Northing [m]"),
    "R's X beside eastings": saved(
        TABLE.rename(columns={"x": "Easting", "y": "Northing"}).assign(X=range(10), Y=1)
    ),
    "local time before UTC": saved(
        TABLE.assign(time=TIMES + pd.Timedelta("2h"), **{"Time [GMT]": TIMES})
    ).replace("time", "Time [Local]"),
    "unusual name of the time": CLEAN.replace("time", "Zeitpunkt"),
    "fix numbers called id": saved(TABLE.rename(columns={"id": "bird"}).assign(ID=range(10))),
    **{f"missing as {w}": with_missing(w) for w in ("NA", "NaN", "n/a", "#N/A", "null", "-", " ")},
    **{
        f"times as {spelling}": with_times(spelling)
        for spelling in [
            "%Y-%m-%dT%H:%M:%S",
            "%Y-%m-%dT%H:%M:%SZ",
            "%Y-%m-%d %H:%M:%S.000",
            "%Y-%m-%d %H:%M:%S,000",
            "%Y-%m-%d %H:%M:%S UTC",
            "%Y-%m-%d %H:%M:%S+00",
            "%Y/%m/%d %H:%M",
            "%Y.%m.%d %H:%M:%S",
            "%d/%m/%Y %H:%M",
            "%d.%m.%Y %H:%M:%S",
            "%m/%d/%Y %I:%M:%S %p",
            "%m/%d/%y %H:%M",
            "%d %b %Y %H:%M",
            "%d-%b-%y %H:%M",
            "%d%b%Y %H:%M",
            "%B %d, %Y %I:%M %p",
            "%H:%M:%S %d-%b-%Y",
            "%a %b %d %H:%M:%S %Y",
            "%Y%m%d%H%M%S",
            "%Y%m%dT%H%M",
        ]
    },
    "a spreadsheet's day numbers": saved(
        TABLE.assign(time=(TIMES - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1))
    ).replace("time", "DateTime"),
    "midnight as a bare date": with_times("%d/%m/%Y %H:%M").replace(" 00:00", ""),
    "offsets": saved(
        TABLE.assign(time=(TIMES - pd.Timedelta("210min")).dt.strftime("%d/%m/%Y %H:%M -0330"))
    ),
    "date and time apart": with_times("%d.%m.%Y@%H:%M")
    .replace("@", ",")
    .replace("time", "Date,Time"),
    "time and date apart": with_times("%I:%M %p@%Y%m%d")
    .replace("@", ",")
    .replace("time", "Uhr,Date"),
    "time like 143000": with_times("%Y-%m-%d@%H%M%S")
    .replace("@", ",")
    .replace("time", "Date,Time"),
    "time like 1430": with_times("%Y-%m-%d@%H%M").replace("@", ",").replace("time", "Date,Time"),
    "day of the year": with_times("%y@%j@%H@%M")
    .replace("@", ",")
    .replace("time", "Year,Julianday,Hour,Minute"),
    "date and time in parts": with_times("%Y@%m@%d@%H@%M")
    .replace("@", ",")
    .replace("time", "Year,Month,Day,Hour,Minute"),
}


@pytest.mark.parametrize("variant", SAME)
def test_a_variant_gives_the_clean_result(read, variant):
    assert_same(read(SAME[variant]), read(CLEAN))


EARLY = TABLE.assign(time=(TIMES - pd.Timedelta(days=10)).dt.strftime("%d/%m/%Y %H:%M"))[:7]
REFUSED = {
    "day or month first": (saved(EARLY), "either way round", "2024-06-03", "2024-03-06", "dmy"),
    "year first or last": (with_times("%d-%m-%y %H:%M"), "either way round", "ymd"),
    "zone by letters": (with_times("%Y-%m-%d %H:%M CST"), "line 2", "CST", "tz="),
    "one time with an offset": (CLEAN.replace("23:30:00", "23:30:00+02:00"), "line 2", "tz="),
    "no such day": (CLEAN.replace("07-01 12:30", "06-31 12:30"), "line 10", "06-31", "track Zoë"),
    "no time": (CLEAN.replace("2024-06-14 01:00:00", ""), "'time' is empty", "line 6"),
    "seconds lost": (with_times("%d/%m/%Y"), "line 2 and", "line 3", "spreadsheet"),
    "dates lost": (with_times("%H:%M"), "line 4", "starts again"),
    "no id": (CLEAN.replace("007,2024-06-14 01", ",2024-06-14 01"), "'id' is empty", "line 6"),
    "a word in a number": (CLEAN.replace("512290.75", "ca 512290"), "'ca 512290'", "line 6"),
    "a raster's empty value": (CLEAN.replace("-4170.5", "-3.4e38"), "too large", "line 8"),
    "a spreadsheet's error": (CLEAN.replace("-4170.5", "#VALUE!"), "'y' is '#VALUE!'", "line 8"),
    "one decimal comma": (SAME["semicolons"].replace("112.0", "1,120"), "'1,120'", "line 10"),
    "bare decimal commas": (CLEAN.replace(".", ","), "more cells in line 2", "decimal commas"),
    "one cell too many": (CLEAN.replace(",d\n", ",d,e\n"), "more cells in line 6"),
    "an open quote": (CLEAN.replace(",b\n", ',"b\n'), "quote in line 3"),
    "a line cut short": (CLEAN.replace("-4180.5,10.5,d", "-4"), "'-4 (cut short)'", "line 6"),
    "a header in another order": (with_line(9, "id,time,y,x,temp,note\n"), "line 9", "Split"),
    "geometries": ('t,geometry\n1,"c(8, 47)"\n', "GeoPandas"),
    "a total of positions": (CLEAN + "Total,,1,1,,\n", "'time' is empty", "line 12"),
    "a conflict": (CLEAN + "007,2024-06-13 23:30:00,0.5,1,,\n", "line 3 and", "line 12"),
    "lines that are no rows": (
        "Title\n" + with_line(3, "\n \n").replace(",b\n", ',"b\nb"\n').replace("-4170.5", "?"),
        "line 12 ",
    ),
    "Windows-1252": (CLEAN.encode("cp1252"), "not text in UTF-8", "encoding='cp1252'"),
    "UTF-16": (CLEAN.encode("utf-16"), "not text in UTF-8", "utf-16"),
    "1,234": ('x,y\n"512,300","4,200"\n"512,310","4,250"\n', "thousands", "decimal="),
    "two columns x": (CLEAN.replace("temp", "x"), "several columns called 'x'"),
    "no y": (CLEAN.replace(",y,", ",up,"), "no column for y", "'up'", "--y"),
    "no rows": ("x,y\n", "no rows"),
    "no rows and no line end": ("x,y", "no rows"),
    "no positions": ("x,y\nNA,NA\n", "No fixes remain"),
    "nothing": ("", "empty"),
}


@pytest.mark.parametrize("variant", REFUSED)
def test_a_variant_that_is_unclear_names_the_cause(read, variant):
    content, *parts = REFUSED[variant]
    assert_refused(lambda: read(content), *parts, *["walk.csv"] * (variant != "no positions"))


def test_an_option_settles_what_was_unclear(read):
    clean = read(CLEAN)
    for encoding in ("cp1252", "utf-16"):
        assert_same(read(CLEAN.encode(encoding), encoding=encoding), clean)
    assert_same(read(REFUSED["year first or last"][0], date_order="dmy"), clean)
    assert read(saved(EARLY), date_order="dmy")["time"][0].month == 6
    assert read(saved(EARLY), date_order="mdy")["time"][0].month == 3
    assert read(REFUSED["1,234"][0], decimal=".")["x"][0] == 512_300
    assert read(REFUSED["1,234"][0], decimal=",")["x"][0] == 512.3
    assert read(REFUSED["zone by letters"][0], tz="Asia/Shanghai")["time"][0].hour == 23
    named = "Title\n" + CLEAN.replace("id,time,x,y", "Wer,Wann,Rechts,Hoch")
    assert_same(read(named, id="wer", time="Wann", x="rechts", y="Hoch"), clean)


def test_bad_fixes_are_left_out_and_listed_on_request(read):
    text = REFUSED["a conflict"][0].replace("-4170.5", "?").replace("07-01 13", "07-41 13")
    tracks = read(text, drop_bad=True)
    assert not {1, 9, 10} & set(tracks.index)
    assert tracks.loc[6, ["x", "y"]].isna().all()
    assert_allclose(tracks["step"].dropna(), [13])
    assert facts(tracks)["left_out"] == {"with a bad id or time": 1, "in conflict": 2}
    assert all(f"line {number}" in facts(tracks)["summary"] for number in (3, 8, 11, 12))


def test_other_columns_get_their_types(read):
    more = {
        "tag": ["007", "12"] * 5,
        "count": list("1234567890"),
        "sim": ["89441000300012345678"] * 10,
        "moving": ["TRUE", "false"] * 5,
        "depth": [*"123456789", "12 m"],
    }
    tracks = read(saved(TABLE.assign(**more)), max_gap=0)
    for name in ("tag", "sim", "depth"):
        assert list(tracks[name]) == more[name]
    assert tracks["count"].dtype == np.int64
    assert list(tracks["moving"]) == [True, False] * 5
    assert re.search("'depth' is '12 m' in .*line 11.*kept as text", facts(tracks)["summary"])


def test_ids_that_differ_only_in_case_are_pointed_out(read):
    summary = facts(read(CLEAN.replace("Zoë", "ZOË", 1)))["summary"]
    assert "'ZOË' and 'Zoë' are alike" in summary
    assert "Nothing is left of 1 track: 'ZOË'" in summary


def test_a_row_without_a_position_is_a_missing_fix_even_if_that_is_all_it_holds(read):
    for missing in (",", "NA,NA"):
        tracks = read(f"x,y\n0,0\n3,4\n\n6,8\n{missing}\n100,100\n100,101\n,\n")
        assert_allclose(tracks["step"], [5, 5, np.nan, np.nan, 1, np.nan])


def test_the_index_is_that_of_the_file_in_pandas(read, tmp_path):
    tracks = read(with_line(3, "\n,,,,,\n \n").replace("-4190.25,,", "-4190.25"))
    joined = pd.read_csv(tmp_path / "walk.csv").join(tracks["x"].rename("prepared"))
    assert_array_equal(joined["x"], joined["prepared"])


def typed_table():
    numbers = {name: pd.to_numeric(TABLE[name]) for name in ("x", "y", "temp")}
    return TABLE.assign(
        time=TIMES.dt.as_unit("us"), note=TABLE["note"].replace("", None), **numbers
    )


def test_other_formats(read, tmp_path):
    clean = read(CLEAN)
    assert_same(read(gzip.compress(SAME["decimal commas"].encode()), "a.CSV.GZ"), clean)
    assert_same(read(bz2.compress(SAME["tabs"].encode()), "a.tsv.bz2"), clean)
    assert_same(read(typed_table().to_parquet(), "a.parquet"), clean)
    assert_same(read(typed_table().set_index(["id", "time"]).to_parquet(), "a.parquet"), clean)
    for name in ("a.parquet", "a.csv.gz"):
        assert_refused(lambda name=name: read(CLEAN, name), name, "cannot be read")
    assert_refused(lambda: ah.read_tracks(tmp_path / "none.csv"), "none.csv", "no such file")
    assert_refused(lambda: ah.read_tracks(tmp_path), "folder", "*.csv")


def test_workbooks(read, tmp_path):
    pytest.importorskip("python_calamine")
    clean, table, file = read(CLEAN), typed_table(), tmp_path / "birds.xlsx"
    with pd.ExcelWriter(file) as book:
        pd.DataFrame({"About": ["our terns"]}).to_excel(book, sheet_name="Notes")
        table.to_excel(book, sheet_name="Fixes", startrow=3, startcol=1, index=False)
        table[["x", "y"]].to_excel(book, sheet_name="Nests")
    assert_same(tracks := ah.read_tracks(file), clean)
    assert "not read: 'Notes', 'Nests'" in facts(tracks)["summary"]

    apart = table.assign(date=TIMES.dt.date, time=TIMES.dt.time)
    with pd.ExcelWriter(file) as book:
        for name, own in apart.groupby("id"):
            own.drop(columns="id").to_excel(book, sheet_name=name, index=False)
    assert_same(ah.read_tracks(file), clean)

    table.assign(id=7, x=table["x"].astype(object).mask(table.index == 4, "lost")).to_excel(file)
    assert_refused(lambda: ah.read_tracks(file), "'lost'", "sheet 'Sheet1', row 6", "track 7)")
    assert_refused(lambda: read(CLEAN, "text.xlsx"), "text.xlsx", "no readable workbook")


def test_files_without_ids_are_named_apart(tmp_path):
    names = ["2023/tern.1.csv", "2024/tern.1.csv", "2024/tern.2.csv.gz"]
    for name in names:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        walk(range(5)).to_csv(tmp_path / name, index=False)
    assert list(ah.read_tracks(tmp_path / "2024/*")["id"].unique()) == ["tern.1", "tern.2"]
    tracks = ah.read_tracks([tmp_path / name for name in names * 2])
    assert list(tracks["id"].unique()) == ["2023/tern.1", "2024/tern.1", "2024/tern.2"]
    assert_array_equal(tracks["segment"], np.repeat(range(3), 5))
    assert_array_equal(tracks.index, range(15))


@pytest.mark.parametrize("second", [saved, lambda t: saved(t.iloc[:, ::-1], sep=";").title()])
def test_an_animal_goes_on_in_the_next_file_and_an_overlap_counts_once(read, tmp_path, second):
    (tmp_path / "a.csv").write_text(saved(TABLE[:3]), "utf-8")
    (tmp_path / "b.csv").write_text(second(TABLE[1:]), "utf-8")
    (tmp_path / "c.csv").write_text(saved(TABLE[:0]), "utf-8")
    tracks = ah.read_tracks(tmp_path / "?.csv")
    assert_same(tracks, read(CLEAN).drop(columns="note"))
    assert facts(tracks)["left_out"] == {"repeated": 2}


@pytest.mark.parametrize(
    "more", [{"ID": range(30)}, {"ID": range(30), "Animal": "?"}, {"trip": np.arange(30) // 15}]
)
def test_numbers_that_start_again_in_each_file_are_no_ids(tmp_path, more):
    for minutes, name in [(0, "a"), (30, "b")]:
        times = pd.date_range("2024-06-01", periods=30, freq="h") + pd.Timedelta(minutes=minutes)
        walk(times, minutes, **more).replace("?", name).to_csv(tmp_path / f"{name}.csv")
    tracks = ah.read_tracks(tmp_path / "*.csv")
    assert list(tracks["id"]) == ["a"] * 30 + ["b"] * 30
    assert tracks["segment"].nunique() == (4 if "trip" in more else 2)


def test_files_join_up_only_by_their_dates(tmp_path):
    files = [tmp_path / "a.csv", tmp_path / "b.csv"]
    for seed, file in enumerate(files):
        walk(range(5), seed, id=1).to_csv(file, index=False)
    assert_array_equal(ah.read_tracks(files)["segment"], [0] * 5 + [1] * 5)
    files[1].write_text(CLEAN, "utf-8")
    assert_refused(lambda: ah.read_tracks(files), "files differ", "a.csv", "numbers", "dates")


def test_one_file_settles_the_dates_of_another(tmp_path):
    (tmp_path / "a.csv").write_text(saved(EARLY), "utf-8")
    (tmp_path / "b.csv").write_text(with_times("%d/%m/%Y %H:%M"), "utf-8")
    assert ah.read_tracks(tmp_path / "*.csv")["time"][0] == pd.Timestamp("2024-06-03 23:00Z")


MOVEBANK = """\
event-id,visible,timestamp,location-long,location-lat,manually-marked-outlier,sensor-type,tag-local-identifier,individual-local-identifier
1,true,2024-06-13 10:00:00.000,8.000,47.0,,"gps","7",""
2,true,2024-06-13 10:01:00.000,8.001,47.0,,"gps","7","Ada"
3,true,2024-06-13 10:01:20.000,,,,"acceleration","7","Ada"
4,true,2024-06-13 10:02:00.000,8.002,47.0,,"gps","7","Ada"
5,false,2024-06-13 10:03:00.000,8.003,999,,"gps","7","Ada"
6,true,2024-06-13 10:04:00.000,8.004,47.0,,"gps","7","Ada"
7,true,2024-06-13 10:05:00.000,8.005,47.0,,"gps","7","Ada"
8,true,2024-06-13 10:06:00.000,9.006,47.0,true,"gps","7","Ada"
"""


def test_movebank_exports_also_from_r(read):
    pytest.importorskip("pyproj")
    header, rows = MOVEBANK.split("\n", 1)
    from_r = header.replace("-", ".") + "\n" + rows.replace("true", "TRUE").replace(",,", ",NA,")
    for text in (MOVEBANK, from_r.replace("false", "FALSE").replace(".000,8", ",8")):
        tracks = read(text, tz="Europe/Berlin")
        assert list(tracks.index) == [1, 3, -1, 5, 6]
        assert (tracks["id"] == "Ada").all()
        assert tracks["time"][1] == pd.Timestamp("2024-06-13 10:01Z")
        assert_allclose(tracks["step"].dropna(), 76.056, atol=1e-3)
        assert sorted(facts(tracks)["left_out"].values()) == [1, 1, 2]


def test_movebanks_marks_count_after_renaming(read):
    pytest.importorskip("pyproj")
    renamed = MOVEBANK.replace("location-", "").replace("individual-local-identifier", "ID")
    assert list(read(renamed.replace('""', "Ada")).index) == [0, 1, 3, -1, 5, 6]


def test_a_column_called_visible_means_nothing_elsewhere():
    assert len(ah.prepare(walk(range(6), visible=[True, False] * 3))) == 6
