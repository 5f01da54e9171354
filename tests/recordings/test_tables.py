import gzip
import re

import numpy as np
import openpyxl
import pytest

from octavo.common.errors import OctavoError
from octavo.pipeline.channels import MISSING, Channel
from octavo.recordings import formats, read_recording, read_signals, read_source
from support.reading import COUNTS, GAIN, HEADER, RIG, SPECIMENS, TIMES, declaring, put, rig_text

CLEAN = rig_text()
KPA = COUNTS * GAIN


def each_line(change):
    return "".join(change(line) + "\n" for line in CLEAN.splitlines())


def with_line(number, text):
    lines = CLEAN.splitlines()
    lines[number - 1 : number] = [text]
    return "\n".join(lines) + "\n"


def inserted(number, text):
    return with_line(number, text + "\n" + CLEAN.splitlines()[number - 1])


SAME = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows-1252 title": ("Prüfstand\n" + CLEAN).encode("cp1252"),
    "semicolons": CLEAN.replace(",", ";"),
    "spaces": CLEAN.replace(",", "  "),
    "comma and tab": CLEAN.replace(",", ",\t"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "decimal commas and spaces": CLEAN.replace(",", " ").replace(".", ","),
    "quoted decimal commas": each_line(
        lambda line: '"' + line.replace(",", '";"').replace(".", ",").replace(";", ",") + '"'
    ),
    "titles": "Rig 2,,\nRate,200,\n,,\n" + CLEAN,
    "group names": "Clock,Pressure,Pressure\n" + CLEAN,
    "numpy header": "# " + CLEAN.replace(",", " "),
    "empty rows": inserted(9, "\n,,\n  ") + ",,\n\n",
    "trailing separators": each_line(lambda line: line + ","),
    "reversed": each_line(lambda line: ",".join(reversed(line.split(",")))),
    "extra column": each_line(lambda line: line + ',"a; b, c"'),
    "words": rig_text("Time (s), System [kPa] ,FIXED KPA"),
    "units row": rig_text("time,system,fixed\nms,bar,psi", TIMES * 1000, KPA / [100, 6.894757]),
    "dashes for units": rig_text(HEADER + "\n-,-,-"),
    "units among dashes": rig_text("time_s,system,fixed\n-,bar,-", values=KPA / [100, 1]),
    "units": rig_text("time_ms,system_bar,Fixed (psi)", TIMES * 1000, KPA / [100, 6.894757]),
    "counts": rig_text("t,system_counts,fixed (counts)", values=COUNTS),
    "repeated header": inserted(250, HEADER),
    "board's message": inserted(20, "Pump ready"),
    "total": CLEAN + "Total,1,2\n",
    "cut off": CLEAN + "1.5,25",
}


@pytest.mark.parametrize("form", SAME)
def test_a_table_as_people_save_it_gives_the_same_counts(tmp_path, form):
    (run,) = read_source(put(tmp_path, SAME[form]), RIG).segments
    assert np.array_equal(run.counts, COUNTS)
    assert (run.name, run.start_s, run.lines) == ("run", 0, None)


@pytest.mark.parametrize(
    ("form", "note"),
    [
        ("titles", "lines 1, 2:"),
        ("repeated header", "line 250:"),
        ("board's message", "line 20:"),
        ("total", "line 302:"),
        ("cut off", "line 302:"),
    ],
)
def test_each_skipped_line_is_reported(tmp_path, form, note):
    notes = []
    read_recording(put(tmp_path, SAME[form]), RIG, notes.append)
    assert len(notes) == 1
    assert f"skipped {note}" in notes[0]


REFUSED = {
    "line 1: the column fixed_kpa is missing": rig_text("time_s,system_kpa,other"),
    "line 1: both 'fixed_bar' and 'fixed_psi'": rig_text("time_s,fixed_bar,fixed_psi").replace(
        "time_s", "system"
    ),
    "line 1: there is no time column": rig_text("row,system,fixed"),
    "line 1: fixed (mm) is in 'mm'": rig_text("time_s,system,fixed (mm)"),
    "line 1: fixed_kpa has the unit 'psi' below": rig_text(HEADER + "\ns,kPa,psi"),
    "line 2: fixed_kpa is 'ovf', which is not a number; 100 rows in all": re.sub(
        r"[\d.]+\n", "ovf\n", CLEAN, count=100
    ),
    "line 2: 4 cells stand under 3 headings, and 150 rows in all": re.sub(
        r"(?<=\d)\n", ",1\n", CLEAN, count=150
    ),
    "line 2: the unit looks wrong: the strongest signal, system, is about 2.51": rig_text(
        values=KPA / 100
    ),
    "is about 36.4 kPa": rig_text(values=KPA / 6.894757),
    "is about 0.251 kPa": rig_text(values=KPA / 1000),
    "line 2: system is 800, and 100%": rig_text(values=COUNTS),
    "line 2: the comma in '1,250'": "time_ms;system;fixed\n0;1,250;3\n5;1,251;3\n",
    "is empty": "\n",
    "has no rows of numbers": HEADER + "\n",
    "is not a text table": bytes(range(256)) * 9,
}


@pytest.mark.parametrize("message", REFUSED)
def test_bad_input_names_the_file_line_and_cause(tmp_path, message):
    with pytest.raises(OctavoError, match=r"run\.csv.*" + re.escape(message)):
        read_source(put(tmp_path, REFUSED[message]), RIG)


@pytest.mark.parametrize(
    "line",
    [
        *("0.035,about 250,0", "0.035,n/a,n/a", "0.035,250,1O", "0.035,250,inf", "0.035,,3"),
        *("0.035,3", "0.035,250,3,1", "0,035,250,3,1,5", '0.035,"250,3', "0.0\x7f5,250,3"),
        *("0.005,250,3", "35,250,3", "0.035,250,30.04,250,3"),
    ],
)
def test_a_garbled_row_is_reported_and_leaves_a_gap(tmp_path, line):
    source = read_source(put(tmp_path, with_line(9, line)), RIG)
    assert [(run.start_s, run.origin, len(run)) for run in source.segments] == [
        (0, 0, 7),
        (0.04, 7, 292),
    ]
    assert np.array_equal(source.segments[1].counts, COUNTS[8:])
    assert "skipped line 9:" in source.notes[0]


@pytest.mark.parametrize("form", SAME)
def test_blocks_give_what_the_whole_file_gives(tmp_path, monkeypatch, form):
    whole = read_source(put(tmp_path, SAME[form]), RIG)
    monkeypatch.setattr(formats, "BLOCK_CHARACTERS", 1500)
    source = read_source(tmp_path / "run.csv", RIG)
    assert np.array_equal(source.segments[0].counts, COUNTS)
    assert source.notes == whole.notes


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    ("written", "unit", "value"),
    [("°", "rad", np.pi / 2), ("µV", "V", 9e-5), ("°F", "degC", 32.222), ("m/s²", "g", 9.1774)],
)
def test_units_survive_each_encoding(tmp_path, encoding, written, unit, value):
    channel = Channel(name="x", unit=unit, gain=value / 1000)
    text = f"Time (µs),x ({written}),label\n0,90,Größe\n5000,90,Größe\n"
    description = RIG.replace(channels=(channel,), lines=())
    source = read_source(put(tmp_path, text.encode(encoding)), description)
    assert (source.segments[0].counts.tolist(), source.labels[0]) == ([[1000]] * 2, "Größe")


def test_utf_8_is_never_taken_for_windows_1252(tmp_path):
    assert read_signals(put(tmp_path, "time,x (\N{GREEK SMALL LETTER MU}V)\n0,1\n")).units == ["uV"]


@pytest.mark.parametrize(
    ("heading", "name", "unit"),
    [
        ("Wind (m/s)", "Wind", "m/s"),
        ("wind_m_s", "wind", "m/s"),
        ("flow_l_min", "flow", "L/min"),
        ("a [m s-2]", "a", "m/s2"),
        ("gz_deg_s", "gz", "deg/s"),
        ("T (deg C)", "T", "degC"),
        ("rise_ms", "rise", "ms"),
        ("k (N/s)", "k", "N/s"),
    ],
)
def test_a_stroke_in_a_unit_matters(tmp_path, heading, name, unit):
    signals = read_signals(put(tmp_path, f"time_s,{heading}\n0,1\n1,2\n"))
    assert (signals.names, signals.units) == ([name], [unit])


def test_low_pressures_are_believed_when_they_are_whole_counts_idle_or_declared(tmp_path):
    low = put(tmp_path, rig_text(values=COUNTS // 20 * GAIN))
    assert np.array_equal(read_source(low, RIG).segments[0].counts, COUNTS // 20)
    idle = put(tmp_path, rig_text(values=np.random.default_rng(0).normal(0, 0.2, KPA.shape)))
    assert read_source(idle, RIG).segments[0].counts.max() <= 3
    declared = declaring(RIG, units={"system": "kPa", "fixed": "kPa"})
    assert (
        read_source(put(tmp_path, rig_text(values=KPA / 9)), declared).segments[0].counts[0, 0]
        == 89
    )


def test_saturation_is_reported(tmp_path):
    source = read_source(put(tmp_path, with_line(9, "0.035,400,3")), RIG)
    assert source.segments[0].counts[7, 0] == 1023
    assert "line 9: system is 400" in source.notes[0]


def test_declared_names_units_and_rate(tmp_path):
    path = put(tmp_path, "".join(f"{a / 100}\t{b}\n" for a, b in KPA))
    description = declaring(
        RIG, header=("P1", "fixed"), columns={"system": "p1"}, units={"system": "bar"}, rate_hz=200
    )
    assert np.array_equal(read_source(path, description).segments[0].counts, COUNTS)
    assert np.array_equal(read_source(put(tmp_path, CLEAN), description).segments[0].counts, COUNTS)


def test_lines_are_packed_and_checked(tmp_path):
    text = "time_s,system,fixed,State,valve\n0,250,0,5,TRUE\n0.005,250,0,15,FALSE\n"
    assert read_source(put(tmp_path, text), RIG).segments[0].lines.tolist() == [11, 30]
    with pytest.raises(OctavoError, match="line 3: State is '16', which is not a whole number"):
        read_source(put(tmp_path, text.replace("15", "16")), RIG)


def test_gzip_and_its_limit(tmp_path, monkeypatch):
    packed = gzip.compress(CLEAN.encode())
    path = put(tmp_path, packed, "run.CSV.GZ")
    (run,) = read_source(path, RIG).segments
    assert run.name == "run"
    assert np.array_equal(run.counts, COUNTS)
    with pytest.raises(OctavoError, match="damaged"):
        read_source(put(tmp_path, packed[:-20], "cut.csv.gz"), RIG)
    monkeypatch.setattr(formats, "MAX_BYTES", len(packed))
    with pytest.raises(OctavoError, match="the limit"):
        read_source(path, RIG)


def test_a_workbook_is_read_by_its_row_numbers(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "run.xlsx"
    book.active.append(["Notes on the run"])
    sheet = book.create_sheet("Data")
    for row in [[], ["Rig 2"], HEADER.split(","), *np.column_stack([TIMES, KPA]).tolist()]:
        sheet.append(row)
    book.save(path)
    source = read_source(path, RIG)
    assert np.array_equal(source.segments[0].counts, COUNTS)
    assert "read the sheet 'Data'" in source.notes[-1]
    sheet["B10"] = "high"
    book.save(path)
    assert "line 10: a value is missing or garbled" in "".join(read_source(path, RIG).notes)
    with pytest.raises(OctavoError, match="not a workbook"):
        read_source(put(tmp_path, CLEAN, "text.xlsx"), RIG)


def test_rows_need_no_time_and_may_have_blanks(tmp_path):
    text = 'Name,Ward,pH,osmo,Notes\nAnn,B,5.5,,"two\nlines"\nBo,C,6,NA,\nCy,C,7,700,\n'
    counts = read_source(put(tmp_path, text), SPECIMENS).segments[0].counts
    assert counts.tolist() == [[550, MISSING], [600, MISSING], [700, 700]]
    with pytest.raises(OctavoError, match="line 5: pH is blank"):
        read_source(put(tmp_path, text.replace(",7,", ",,")), SPECIMENS)


def test_a_column_of_anomaly_flags_is_the_label_and_no_sensor(tmp_path):
    text = "ph;osmo;Anomaly;changepoint\n7;1;0.0;0\n7;2;1.0;1\n7;3;;0\n"
    signals = read_signals(path := put(tmp_path, text))
    assert (signals.names, signals.labels.tolist()) == (["ph", "osmo"], ["normal", "anomaly", ""])
    assert read_source(path, SPECIMENS).labels.tolist() == ["normal", "anomaly", ""]
    assert "Anomaly" in read_signals(put(tmp_path, text.replace("1.0", "0.4"))).names


@pytest.mark.parametrize("cell", ["<5", "#VALUE!"])
def test_a_case_whose_first_cell_is_no_number_is_not_skipped(tmp_path, cell):
    with pytest.raises(OctavoError, match=f"line 3: ph is '{cell}'"):
        read_source(put(tmp_path, f"ph,osmo\n7,1\n{cell},2\n" + "6,3\n" * 9), SPECIMENS)
