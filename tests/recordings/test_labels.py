import shutil
from datetime import UTC, datetime
from pathlib import Path

import pytest

from octavo.common.errors import OctavoError
from octavo.recordings import read_data
from octavo.recordings.labels import Interval
from octavo.recordings.matching import find_labels
from support.reading import COUNTS, GAIN, RIG, put, rig_text


def folder_of(folder, labels, names="abc"):
    for index, name in enumerate(names):
        put(folder, rig_text(values=(COUNTS + index) * GAIN), f"{name}.csv")
    put(folder, labels, "labels.csv")
    return folder


@pytest.mark.parametrize(
    ("headings", "cells"),
    [
        ("balloon,t_start,t_end,person", "fixed,0.5,1,ann"),
        ("Sensor,Start Time (s),End Time (s),Volunteer ID", "fixed,0.5,1,ann"),
        ("chamber,startTime,endTime,user", "fixed,0.5,1,ann"),
        ("channel,tstart_ms,tstop_ms,subject_name", "fixed,500,1000,ann"),
        ("channel,t0,t1,Patient No.", "fixed,0.5,1,ann"),
        ("channel,onset,duration,subject,Notes", "fixed,0.5,0.5,ann,12"),
    ],
)
def test_the_usual_headings_are_understood(tmp_path, headings, cells):
    data = read_data(folder_of(tmp_path, f"recording,label,{headings}\na,leak,{cells}\n", "a"), RIG)
    assert data.recordings[0].intervals == (Interval("a", "leak", "fixed", 0.5, 1, "ann"),)
    assert data.notes == []


@pytest.mark.parametrize(
    ("headings", "cells", "holds"),
    [
        ("von,bis", ["0,1", "0.5,1", ","], "times"),
        ("start_sample,end_sample", ["0,9", "0,9", "0,9"], "times"),
        ("leak_time_s", ["0.5", "", ""], "times"),
        ("time", ["0:01", "0:02", "0:01"], "times"),
        ("where", ["Fixed", "", "system"], "channels"),
        ("type", ["fixed", "fixed", "system"], "channels"),
        ("label_time_s", ["0.5", "", ""], "times"),
    ],
)
def test_a_column_that_may_matter_is_never_ignored(tmp_path, headings, cells, holds):
    rows = "".join(f"{name},leak,{own}\n" for name, own in zip("abc", cells, strict=True))
    first = headings.split(",")[0]
    with pytest.raises(OctavoError, match=f"line 1: the column '{first}' may hold {holds}"):
        read_data(folder_of(tmp_path, f"recording,label,{headings}\n{rows}"), RIG)
    noted = ",".join(f"note {heading}" for heading in headings.split(","))
    assert read_data(folder_of(tmp_path, f"recording,label,{noted}\n{rows}"), RIG).notes == []


@pytest.mark.parametrize(
    ("heading", "cells"),
    [("mouse", "1 1 2"), ("session", "am am pm"), ("rig", "a b b"), ("proband", "P01 P01 P02")],
)
def test_a_column_that_groups_recordings_gives_their_subjects(tmp_path, heading, cells):
    rows = "".join(f"{name},leak,{own}\n" for name, own in zip("abc", cells.split(), strict=True))
    data = read_data(folder_of(tmp_path, f"recording,label,{heading}\n{rows}"), RIG)
    assert [each.subject for each in data.recordings] == cells.split()
    [note] = data.notes
    assert f"took the column '{heading}' for subjects" in note
    data = read_data(folder_of(tmp_path, f"recording,label,note {heading}\n{rows}"), RIG)
    assert not any(each.subject for each in data.recordings)


def test_a_column_that_restates_the_labels_gives_no_subjects(tmp_path):
    text = "recording,label,group\na,leak,faulty\nb,leak,faulty\nc,right,control\n"
    data = read_data(folder_of(tmp_path, text), RIG)
    assert not any(each.subject for each in data.recordings)
    assert "ignored the column(s) group" in data.notes[0]


@pytest.mark.parametrize(
    ("headings", "cells"),
    [
        ("comment", ["fixed", "", ""]),
        ("annotator,confidence", ["A1,0.5", "A1,0.9", "A2,1"]),
        ("labelled_by", ["ann1", "ann1", "bo2"]),
        ("reviewer_id", ["1", "1", "2"]),
        (",points", ["0,5", "1,7", "2,9"]),
        ("id,points", ["1,5", "2,7", "3,9"]),
        ("class_id,fold", ["1,fold1", "1,fold1", "2,fold2"]),
        ("firmware,unit", ["v1,kPa", "v1,kPa", "v2,bar"]),
        ("start_date,to_check", ["2027-01-30,1", "2027-01-30,0", "2027-01-31,1"]),
        ("low_kpa,high_kpa", ["1,5"] * 3),
        ("sensor", ["MPX5700"] * 3),
    ],
)
def test_a_harmless_column_changes_nothing(tmp_path, headings, cells):
    rows = "".join(f"{name},leak,{own}\n" for name, own in zip("abc", cells, strict=True))
    data = read_data(folder_of(tmp_path, f"recording,label,{headings}\n{rows}"), RIG)
    assert [each.intervals for each in data.recordings] == [(Interval(at, "leak"),) for at in "abc"]


def test_a_second_time_and_the_users_who_labelled_are_harmless(tmp_path):
    labels = "file,offset,start_s,end_s,label,user\na,9,0,1,x,ann\na,9,1,1.5,y,bo\n"
    [found] = read_data(folder_of(tmp_path, labels, "a"), RIG).recordings
    assert found.intervals == (Interval("a", "x", None, 0, 1), Interval("a", "y", None, 1, 1.5))


@pytest.mark.parametrize(("label", "end"), [("2.50", "1,5"), ("1,234", "1.5"), ("1,234", "1")])
def test_only_the_times_tell_the_decimal_mark(tmp_path, label, end):
    labels = f"file;start;end;label\na;0;{end};{label}\nb;0;1;{label}\n"
    first = read_data(folder_of(tmp_path, labels, "ab"), RIG).recordings[0]
    assert first.intervals == (Interval("a", label, None, 0, float(end.replace(",", "."))),)


def test_other_columns_are_reported(tmp_path):
    labels = "file,label,side,duration_s,MS\na,x,left,2,1\nb,x,left,2,0\nc,y,right,2,1\n"
    (note,) = read_data(folder_of(tmp_path, labels), RIG).notes
    assert "ignored the column(s) side, duration_s, MS" in note


def test_one_recordings_labels_are_found_as_training_finds_them(tmp_path):
    started = datetime.fromtimestamp(1.8e9, UTC)
    labels = "file,start,end,label\ns1/a,1800000000.5,1800000001,Leak\ns2/a,0,1,leak\n"
    folder_of(tmp_path, labels, ["s1/a", "s2/a", "s3/a"])
    found = find_labels(tmp_path / "s1/a.csv", RIG, started)
    assert (found.path, found.name, found.unix_s) == (tmp_path / "labels.csv", "s1/a", 1.8e9)
    assert found.intervals == [Interval("s1/a", "Leak", None, 0.5, 1)]
    new = find_labels(tmp_path / "s3/a.csv")
    assert (new.path, new.name, new.intervals) == (tmp_path / "labels.csv", "s3/a", [])
    assert read_data(tmp_path / "s2/a.csv", RIG).recordings[0].label_at(None, [0]) == ["leak"]


def test_the_labels_of_other_work_above_are_left_alone(tmp_path):
    folder_of(tmp_path, "recording,label\na,leak\n", ["a", "new/a"])
    found = find_labels(tmp_path / "new/a.csv")
    assert found.intervals == []


# One sheet as LibreOffice 7.4 saved it: the first in a German locale, with decimal commas.
SAVED = Path(__file__).parent / "libreoffice"


@pytest.mark.parametrize("forms", ["windows-1252", "utf-8", "utf-16", "ods", "ods windows-1252"])
def test_labels_that_libreoffice_saved(tmp_path, forms):
    folder_of(tmp_path, "", ["007", "a"]).joinpath("labels.csv").unlink()
    for form in forms.split():
        shutil.copytree(SAVED / form, tmp_path, dirs_exist_ok=True)
    assert [each.intervals for each in read_data(tmp_path, RIG).recordings] == [
        (Interval("7", "dicht", subject="Jürgen"),),
        (
            Interval("a", "dicht", "fixed", 0, 0.75, "Zoë"),
            Interval("a", "größeres Leck", "fixed", 0.75, 1.5, "Zoë"),
        ),
    ]


def test_two_labels_files_must_agree(tmp_path):
    shutil.copytree(SAVED / "ods", folder_of(tmp_path, "file,label\na,x\n"), dirs_exist_ok=True)
    with pytest.raises(OctavoError, match="which differ"):
        read_data(tmp_path, RIG)
