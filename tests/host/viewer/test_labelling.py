"""What the viewer's edits do to a labels file, judged by its bytes and by what training reads.

LibreOffice 7.4 saved the files in libreoffice/ from one made-up sheet, under a German locale.
"""

import os
import shutil
import stat
from datetime import UTC, datetime
from pathlib import Path

import openpyxl
import pytest

from octavo.common.errors import OctavoError
from octavo.host.link.capture_file import CaptureFile
from octavo.host.viewer.labelling import Labelling, Span
from octavo.host.viewer.loading import load
from octavo.pipeline.capture import note_path, note_text
from octavo.recordings import format_recording, read_data
from support import bench

LEAKS, PRESSURES = bench.leak_detector(), bench.pressures(20)
STREAM = bench.capture_of(LEAKS, PRESSURES)
STARTED = datetime(2026, 3, 1, tzinfo=UTC)
HEADER = "recording,cavity,start_s,end_s,label\n"
SAVED = Path(__file__).parent / "libreoffice"
DIALECTS = {
    "semicolon_1252": ("cp1252", "run;mobile;12,3450;15,5;läuft;Zoë;\n"),
    "comma_utf8": ("utf-8", 'run,mobile,"12,3450","15,5",läuft,Zoë,\n'),
    "tab_utf16": ("utf-16-le", "run\tmobile\t12,3450\t15,5\tläuft\tZoë\t\n"),
}


def span(label, start_s=None, end_s=None, channel="fixed"):
    return Span(label=label, channel=channel, start_s=start_s, end_s=end_s)


def labelling_of(path, description=None):
    return Labelling(load(path, description), path, None, description)


def shown(labelling):
    fields = Span.model_fields
    return [Span(**{name: at[name] for name in fields}) for at in labelling.plain()["labels"]]


def trained_on(folder, name="run"):
    description = LEAKS.replace(reading=LEAKS.reading.replace(labels=()))
    [found] = (at for at in read_data(folder, description).recordings if at.recording.name == name)
    return list(map(Span.of, found.intervals)), found.subject


@pytest.fixture
def run(tmp_path):
    for name in "other", "run":
        (tmp_path / f"{name}.bin").write_bytes(STREAM)
    return tmp_path / "run.bin"


@pytest.fixture
def labels(tmp_path):
    return tmp_path / "labels.csv"


@pytest.mark.parametrize("name", DIALECTS)
def test_a_file_from_libreoffice_keeps_its_form(run, labels, name):
    (encoding, row), labelling = DIALECTS[name], labelling_of(run)
    shutil.copy(SAVED / f"{name}.csv", labels)
    before = labels.read_bytes()
    first, second = span("right", 0.5, 4.25), span("leak", 5, 9.125)
    assert shown(labelling) == [first, second]

    labelling.change(second, span("leak", 6, 9.125))
    separator = row[3]
    old, new = (f"{separator}{digit}{separator}".encode(encoding) for digit in "56")
    assert labels.read_bytes() == before.replace(old, new)
    labelling.undo()
    assert labels.read_bytes() == before

    labelling.change(None, added := span("läuft", 12.345, 15.5, "mobile"))
    assert labels.read_bytes() == before + row.encode(encoding)
    assert trained_on(run.parent) == ([first, second, added], "Zoë")
    # What is then left, 9,125, could be thousands.
    for each in added, first:
        labelling.change(each, None)
    assert trained_on(run.parent) == ([second], "Zoë")
    assert 'says ""hiss""\non two lines' in labels.read_bytes().decode(encoding)
    assert trained_on(run.parent, "other") == ([span("right", 1, 2, "mobile")], "Jürgen")


def test_a_letter_that_the_files_encoding_lacks_is_refused(run, labels):
    shutil.copy(SAVED / "semicolon_1252.csv", labels)
    with pytest.raises(OctavoError, match="has no 'ł'"):
        labelling_of(run).change(None, span("mały", 10, 11))
    assert labels.read_bytes() == (SAVED / "semicolon_1252.csv").read_bytes()


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "\ufeffFile;Label;Start (ms);End (ms)\r\n",
            '\ufeffFile;Label;Start (ms);End (ms);channel\r\nrun;"\'@y;z";1250,5;2000;fixed\r\n',
        ),
        (
            "recording,label\nother,x",
            'recording,label,start_s,end_s,channel\nother,x\nrun,"\'@y;z",1.2505,2,fixed\n',
        ),
        (
            "A title\nfile,cavity,onset,duration,label\n\n",
            'A title\nfile,cavity,onset,duration,label\nrun,fixed,1.2505,0.7495,"\'@y;z"\n\n',
        ),
    ],
    ids=["milliseconds", "no times", "durations"],
)
def test_a_new_row_follows_the_files_columns(run, labels, before, after):
    labels.write_bytes(before.encode())
    labelling_of(run).change(None, new := span("@y;z", 1.2505, 2))
    assert labels.read_bytes().decode() == after
    assert trained_on(run.parent)[0] == [new]


@pytest.mark.parametrize("label", ["2.50", "1,234"])
def test_a_label_like_a_number_leaves_the_decimal_mark_alone(run, labels, label):
    labels.write_text(before := f"file;cavity;start;end;label\nrun;fixed;1;2;{label}\n")
    labelling_of(run).change(None, span(label, 2.5, 3))
    assert labels.read_text() == f"{before}run;fixed;2,5;3;{label}\n"


def test_a_regressors_targets_are_shown_and_saved_in_their_own_unit(run, labels):
    labels.write_text(before := f"{HEADER}run,fixed,1,2,20\n")
    reading = LEAKS.reading.replace(labels=(), target_range=(0, 50))
    labelling = labelling_of(run, LEAKS.replace(reading=reading))
    labelling.change(None, span("37.5", 3, 4))
    assert shown(labelling) == [span("20", 1, 2), span("37.5", 3, 4)]
    with pytest.raises(OctavoError, match="outside `target_range`"):
        labelling.change(None, span("51", 5, 6))
    assert labels.read_text() == f"{before}run,fixed,3,4,37.5\n"


def test_the_first_label_can_be_undone(run, labels):
    labelling = labelling_of(run)
    labelling.change(None, span("leak", 1, 2))
    labelling.undo()
    assert not labels.exists()


def test_the_subject_outlives_the_last_label(run, labels):
    labels.write_text("recording,label,subject\nrun,leak,ann\nother,right,bo\n")
    labelling_of(run).change(span("leak", channel=None), None)
    assert trained_on(run.parent) == ([], "ann")
    labelling_of(run).change(None, span("right", 1, 2))
    assert trained_on(run.parent) == ([span("right", 1, 2)], "ann")


def test_permissions_group_and_links_are_kept(run, labels):
    shared = run.parent / ".shared.csv"
    shared.write_text(HEADER)
    shared.chmod(0o660)
    os.chown(shared, -1, group := max(os.getgroups(), default=os.getgid()) if os.getuid() else 44)
    labels.symlink_to(shared)
    labelling = labelling_of(run)
    for act in lambda: labelling.change(None, span("leak", 1, 2)), labelling.undo:
        before = shared.read_text()
        act()
        assert labels.is_symlink() and shared.read_text() != before
        assert (stat.S_IMODE(shared.stat().st_mode), shared.stat().st_gid) == (0o660, group)


@pytest.mark.parametrize("description", [None, LEAKS])
@pytest.mark.parametrize("name", ["run.bin", "run.csv"])
def test_labels_above_and_in_unix_seconds_are_those_of_training(
    tmp_path, labels, name, description
):
    path, zero = tmp_path / "ann" / name, int(STARTED.timestamp())
    path.parent.mkdir()
    if name == "run.bin":
        path.write_bytes(STREAM)
        note_path(path).write_text(note_text(STARTED, "a port", 9600))
    else:
        header, *rows = format_recording(LEAKS, PRESSURES).splitlines()
        rows = [f"{zero + at / 200:.3f},{row.partition(',')[2]}" for at, row in enumerate(rows)]
        path.write_text("\n".join([header, *rows, ""]))
    labels.write_text(before := f"{HEADER}run,fixed,{zero + 1},{zero + 4},leak\n")
    labelling = labelling_of(path, description)
    assert shown(labelling) == trained_on(tmp_path)[0] == [span("leak", 1, 4)]
    labelling.change(None, span("right", 5.25, 9))
    assert labels.read_text() == f"{before}run,fixed,{zero + 5}.25,{zero + 9},right\n"
    assert (
        shown(labelling) == trained_on(tmp_path)[0] == [span("leak", 1, 4), span("right", 5.25, 9)]
    )
    assert not (path.parent / "labels.csv").exists()


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (None, span("leak", 19, 25), "within the recording, from 0 to 20 s"),
        (None, span("leak", -3, 0.5), "within the recording"),
        (None, span("leak", 30, None), "end after it starts"),
        (None, span("N/A", 5, 6), "as no label"),
        (None, span(" ", 5, 6), "blank"),
        (None, span("LEAK", 1, 4), "already saved"),
        (None, span("right", 3, 6), "overlaps"),
        (None, span("leak", 5, 6, "absent"), "no channel"),
        (span("right", 1, 4), None, "changed elsewhere"),
    ],
)
def test_a_bad_change_is_refused(run, labels, old, new, cause):
    labels.write_text(before := f"{HEADER}run,fixed,1,4,leak\n")
    with pytest.raises(OctavoError, match=cause):
        labelling_of(run).change(old, new)
    assert labels.read_text() == before


def test_a_change_that_training_could_not_read_is_not_saved(run, labels):
    # Without its first row, `von` and `bis` would look like times.
    before = "recording,label,von,bis\nrun,leak,5,2\nother,leak,2,5\n"
    labels.write_text(before)
    with pytest.raises(OctavoError, match=r"left as it was.*may hold times"):
        labelling_of(run).change(span("leak", channel=None), None)
    assert labels.read_text() == before


def test_a_drifting_clock_keeps_decisions_on_their_cycles(tmp_path):
    header, *rows = format_recording(LEAKS, PRESSURES).splitlines()
    rows = [f"{at / 200 * 1.004:.6f},{row.partition(',')[2]}" for at, row in enumerate(rows)]
    (tmp_path / "run.csv").write_text("\n".join([header, *rows, ""]))
    timeline = load(tmp_path / "run.csv", LEAKS)
    last = max(each.time_s for each in timeline.decisions if each.channel == "fixed")
    assert (last, timeline.span[1]) == pytest.approx((16.2 * 1.004, 19.995 * 1.004), abs=0.02)


def test_a_workbooks_labels_are_shown_but_not_edited(run):
    book = openpyxl.Workbook()
    for row in HEADER.strip().split(","), ["run", "fixed", 1, 4, "leak"]:
        book.active.append(row)
    book.save(run.with_name("labels.xlsx"))
    labelling = labelling_of(run)
    assert shown(labelling) == [span("leak", 1, 4)]
    assert "save it as CSV" in labelling.plain()["problem"]
    with pytest.raises(OctavoError, match="choose another name"):
        CaptureFile(run, True, "a port", 9600, print)


def test_a_replaced_capture_does_not_inherit_labels(run, labels):
    kept = "recording,label,subject\nother,right,bo\n"
    labels.write_text(before := kept + "run,leak,ann\n")
    notes = []
    capture = CaptureFile(run, True, "a port", 9600, notes.append)
    assert labels.read_text() == before
    capture.add(STREAM[:9000])
    capture.flush()
    capture.close()
    assert (labels.read_text(), run.with_name("labels_old.csv").read_text()) == (kept, before)
    assert "labels_old.csv" in notes[0]
    assert trained_on(run.parent) == ([], None)
