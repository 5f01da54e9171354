"""The rules of validation, on streams that the encoder wrote."""

import dataclasses
import html.parser
import queue
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from cobs import cobs

from octavo.host.link import playback
from octavo.host.replay import streaming_reference
from octavo.host.validation import validate_capture
from octavo.host.validation.report import write_report
from octavo.pipeline.capture.encoder import Encoder
from octavo.pipeline.capture.frames import HEADER, FrameKind, Layout, Trouble
from octavo.pipeline.outcome import Fault
from octavo.pipeline.recording import Recording
from support import bench
from support.bench import capture_of, frames_of, true_decisions, validate_in_chunks

LEAKS, PRESSURES = bench.leak_detector(), bench.pressures(200)
DECISIONS = true_decisions(LEAKS, PRESSURES)
CAPTURE = capture_of(LEAKS, PRESSURES)
SYSTEMS = {
    "cycles": (LEAKS, PRESSURES),
    "windows": (bench.shake_detector(), bench.shakes(200)),
    "rows": (bench.row_classifier(), bench.shakes(40)),
}
each_system = pytest.mark.parametrize("system", SYSTEMS)


def altered(number, **changes):
    decisions = list(DECISIONS)
    decisions[number] = dataclasses.replace(decisions[number], **changes)
    return validate_capture(LEAKS, capture_of(LEAKS, PRESSURES, sorted(decisions, key=sent_at)))


def sent_at(decision):
    return decision.index


def kinds(result):
    return sorted(str(each.kind) for each in result.differences)


@pytest.mark.parametrize(
    ("unjudged", "troubles"), [([1, 0], []), ([1], ["not judged"]), ([1, 0, 1, 0], ["not judged"])]
)
def test_the_wait_for_the_first_label_is_no_trouble_unless_none_comes(unjudged, troubles):
    encoder = Encoder(Layout.of(LEAKS))
    capture = encoder.status(Trouble.NOT_JUDGED) + encoder.hello()
    capture += b"".join(encoder.status(Trouble(Trouble.NOT_JUDGED * each)) for each in unjudged)
    assert validate_capture(LEAKS, capture).troubles == troubles


@each_system
def test_a_faithful_board_passes_whole_or_in_chunks(system):
    description, recording = SYSTEMS[system]
    capture, count = capture_of(description, recording), len(true_decisions(description, recording))
    for result in (
        validate_capture(description, capture),
        validate_in_chunks(description, capture, 1501),
    ):
        assert result.passed
        assert (result.agreeing, result.share, result.not_compared) == (count, 1, [])
        assert count > 100


@pytest.mark.parametrize("seed", range(4))
def test_chunks_give_the_whole_recordings_decisions_on_erratic_pressures(seed):
    rng = np.random.default_rng(seed)
    levels = np.repeat(rng.integers(0, 1000, (300, 4)), rng.integers(20, 300, 300), axis=0)
    valves = np.repeat(rng.integers(0, 8, len(levels) // 90 + 1, np.uint16), 90)[: len(levels)]
    recording = Recording("erratic", levels.astype(np.int16), valves)
    result = validate_in_chunks(LEAKS, capture_of(LEAKS, recording), 9000)
    assert result.passed
    assert result.agreeing == len(true_decisions(LEAKS, recording)) > 200


def test_the_reference_keeps_only_an_overlap():
    lane = streaming_reference.StreamingReference(LEAKS.lanes[0])
    for start in range(0, len(PRESSURES), 2000):
        lane.add(PRESSURES.counts[start : start + 2000], PRESSURES.lines[start : start + 2000])
        assert len(lane.advance().samples) < 8000


def test_another_label_fails_with_its_margin():
    result = altered(9, label=1 - DECISIONS[9].label)
    [difference] = result.differences
    assert (difference.kind, result.passed) == ("label", False)
    assert difference.margin == pytest.approx(abs(DECISIONS[9].values[0] - 5))


@pytest.mark.parametrize(
    ("error", "expected"), [(5e-4, []), (5e-3, ["value"]), (np.nan, ["value"]), (np.inf, ["value"])]
)
def test_values_are_held_to_their_tolerance(error, expected):
    first, *rest = DECISIONS[9].values
    result = altered(9, values=(first + error, *rest))
    assert (kinds(result), result.passed) == (expected, not expected)
    largest = error if np.isfinite(error) else np.inf
    assert result.errors[0].largest == pytest.approx(largest, rel=0.01)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"age": DECISIONS[9].age + 1}, ["extra", "missing"]),
        ({"lane": 7}, ["extra", "missing"]),
        ({"label": int(Fault.NO_RISE), "values": ()}, ["label"]),
        ({"label": int(Fault.LOST_SAMPLES), "values": ()}, ["label"]),
        ({"label": 99}, ["label"]),
        ({"values": (1.0,)}, ["value"]),
    ],
)
def test_a_wrong_decision_fails(changes, expected):
    result = altered(9, **changes)
    assert (kinds(result), result.passed) == (expected, False)
    assert all(each.words for each in result.differences)


@pytest.mark.parametrize("number", [0, 50, -1])
def test_a_missing_or_repeated_decision_fails(number):
    fewer = [each for each in DECISIONS if each is not DECISIONS[number]]
    more = sorted([*DECISIONS, DECISIONS[number]], key=sent_at)
    for decisions, kind in (fewer, "missing"), (more, "extra"):
        [difference] = validate_capture(LEAKS, capture_of(LEAKS, PRESSURES, decisions)).differences
        assert difference.kind == kind
        assert difference.margin > 0


def test_faults_are_decisions():
    flat = Recording("burst hose", np.full_like(PRESSURES.counts, 10), PRESSURES.lines)
    faults = true_decisions(LEAKS, flat)
    assert {each.label for each in faults} == {Fault.NO_RISE}
    assert validate_capture(LEAKS, capture_of(LEAKS, flat)).agreeing == len(faults)
    assert kinds(validate_capture(LEAKS, capture_of(LEAKS, flat, faults[1:]))) == ["missing"]


def test_the_wrong_model_or_none_fails():
    assert "wrong model" in validate_capture(bench.leak_detector(6), CAPTURE).failures[0]
    sniffed = capture_of(LEAKS.replace(tasks=()), PRESSURES, [])
    assert "no model" in validate_capture(LEAKS, sniffed).failures[0]
    reflashed = capture_of(bench.leak_detector(6), PRESSURES) + CAPTURE
    assert "wrong model: for part" in validate_capture(LEAKS, reflashed).failures[0]


def test_nothing_compared_is_no_pass():
    for capture in capture_of(LEAKS, bench.pressures(2)), Encoder(Layout.of(LEAKS)).hello():
        result = validate_capture(LEAKS, capture)
        assert "no decision" in result.failures[-1]


def with_dead_sensors(*columns):
    counts = PRESSURES.counts.copy()
    counts[:, list(columns)] = 10
    return validate_capture(LEAKS, capture_of(LEAKS, Recording("", counts, PRESSURES.lines)))


@pytest.mark.parametrize(("dead", "idle"), [((1, 2, 3), "balloon or bellows"), ((3,), "bellows")])
def test_a_task_that_gave_only_faults_was_not_compared(dead, idle):
    result = with_dead_sensors(*dead)
    assert result.agreeing == result.compared > 100
    [failure] = result.failures
    assert f"no model was compared for {idle}:" in failure


def test_each_task_and_channel_is_counted():
    fixed, _, bellows = (sum(each.lane == lane for each in DECISIONS) for lane in range(3))
    result = with_dead_sensors(2)
    assert result.plain()["tasks"] == [
        {"task": "balloon", "channels": {"fixed": fixed, "mobile": 0}, "compared": fixed},
        {"task": "bellows", "channels": {"bellows": bellows}, "compared": bellows},
    ]
    assert f"bellows {bellows} times" in "".join(result.summary())
    assert result.summary()[-1] == "PASSED, but the balloon model never ran on mobile."


def test_a_pass_with_lost_frames_says_when_in_its_banner(tmp_path):
    frames = frames_of(CAPTURE)
    samples = [each for each in frames if cobs.decode(each[1:-1])[0] == FrameKind.SAMPLES]
    index = HEADER.unpack_from(cobs.decode(samples[2000][1:-1]))[2]
    result = validate_capture(LEAKS, CAPTURE.replace(samples[2000], b""))
    write_report(result, tmp_path / "report.html")
    banner = (tmp_path / "report.html").read_text().split('class="verdict')[1].split("</div>")[0]
    assert "Passed" in banner
    for text in banner, result.summary()[-1]:
        assert "1 frame(s)" in text and f"lost, at {index / 200:.1f} s" in text
    assert validate_capture(LEAKS, CAPTURE).caveats == []


@pytest.mark.parametrize("wrong", ["capture", "model", "usage"])
def test_a_refusal_leaves_no_earlier_report(octavo, tmp_path, wrong):
    model, capture, report = (tmp_path / name for name in ("model", "capture", "report.html"))
    LEAKS.save(model)
    capture.write_bytes(CAPTURE)
    octavo("validate", model, capture, "--report", report)
    (tmp_path / wrong).write_text("damaged")
    options = ["--seconds", 1] * (wrong == "usage")
    octavo("validate", model, capture, "--report", report, *options, status=2)
    assert not report.exists()
    report.write_text("the user's own page")
    octavo("validate", model, capture, "--report", report, "--force", *options, status=2)
    assert report.read_text() == "the user's own page"


@each_system
def test_joining_anywhere_gives_no_difference(system):
    description, recording = SYSTEMS[system]
    capture = capture_of(description, recording)
    for start in np.random.default_rng(0).integers(1, len(capture) // 2, 12):
        result = validate_capture(description, capture[start:])
        assert result.passed, (start, result.summary())


def test_a_late_join_hides_no_fault_of_the_board():
    silent = capture_of(LEAKS, PRESSURES, [])
    result = validate_capture(LEAKS, silent[len(silent) // 2 :])
    assert set(kinds(result)) == {"missing"}
    assert result.difference_count >= 50


@each_system
def test_lost_frames_are_not_compared_and_never_differences(system):
    description, recording = SYSTEMS[system]
    frames, rng = frames_of(capture_of(description, recording)), np.random.default_rng(1)
    for rate, passes in (0.0005, True), (0.1, False):
        kept = b"".join(frame for frame in frames if rng.random() > rate)
        for result in (
            validate_capture(description, kept),
            validate_in_chunks(description, kept, 4000),
        ):
            assert result.tally.lost_frames > 0
            assert (result.differences, result.passed) == ([], passes)
            assert passes or "could be compared" in result.failures[0]


def test_a_lost_decision_frame_is_not_compared():
    frames = frames_of(CAPTURE)
    lost = [each for each in frames if cobs.decode(each[1:-1])[0] == FrameKind.DECISION][20]
    result = validate_capture(LEAKS, CAPTURE.replace(lost, b""))
    [skipped] = result.not_compared
    assert skipped.time_s == (DECISIONS[20].index - DECISIONS[20].age) / 200
    assert (result.passed, result.agreeing) == (True, len(DECISIONS) - 1)


@each_system
def test_a_reset_gives_no_difference(system):
    description, recording = SYSTEMS[system]
    lines = recording.lines
    parts = [
        Recording("", recording.counts[part], None if lines is None else lines[part])
        for part in (slice(1333), slice(1400, None))
    ]
    result = validate_capture(description, b"".join(capture_of(description, at) for at in parts))
    assert (result.passed, result.tally.resets) == (True, 1)
    assert result.agreeing == sum(len(true_decisions(description, each)) for each in parts)


def test_a_garbled_ending_counts_as_not_compared():
    result = validate_capture(LEAKS, CAPTURE + np.random.default_rng(0).bytes(len(CAPTURE) // 4))
    assert result.share == pytest.approx(0.8, abs=0.01)
    assert not result.passed


class _Page(html.parser.HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.attributes = [], set()
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attributes}


def test_the_command_reports_every_difference(octavo, tmp_path):
    description, recording = bench.shake_detector(("calm", "<script>")), bench.shakes(60)
    decisions = true_decisions(description, recording)
    model, capture, report = (tmp_path / name for name in ("model.json", "a b.bin", "report.html"))
    description.save(model)
    capture.write_bytes(capture_of(description, recording))
    assert "PASSED" in octavo("validate", model, capture, "--report", report).stdout

    capture.write_bytes(capture_of(description, recording, decisions[:20] + decisions[30:]))
    assert "margin" in octavo("validate", model, capture, status=1).stdout
    result = octavo("validate", model, capture, "--report", report, "--json", status=1).json
    assert result["differing"]["missing"] == len(result["differences"]) == 10
    assert result["hashes"]["model"] == result["hashes"]["board"]
    text = report.read_text()
    page = _Page(text)
    assert (page.tags.count("article"), page.tags.count("svg")) == (10, 20)
    assert "&lt;script&gt;" in text and "script" not in page.tags
    assert "src" not in page.attributes and text.count("href") == text.count('href="data:')
    assert result["hashes"]["capture_sha256"] in text


def test_a_stream_that_ends_before_the_time_asked_for_fails(octavo, tmp_path):
    model, capture, ports = tmp_path / "model.json", tmp_path / "run.bin", queue.Queue()
    LEAKS.save(model)
    capture.write_bytes(CAPTURE)
    with ThreadPoolExecutor(1) as pool:
        pool.submit(playback.play, capture, 0, ports.put)
        options = "--port", ports.get(timeout=60), "--seconds", 400, "--json"
        result = octavo("validate", model, *options, status=1).json
    assert result["agreeing"] == result["compared"] > 100
    assert result["share_compared"] == pytest.approx(0.5, abs=0.02)


def test_ctrl_c_gives_the_verdict_so_far(tmp_path):
    model, capture, ports = tmp_path / "model.json", tmp_path / "run.bin", queue.Queue()
    LEAKS.save(model)
    capture.write_bytes(CAPTURE)
    with ThreadPoolExecutor(1) as pool:
        playing = pool.submit(playback.play, capture, 3, ports.put)
        command = [sys.executable, "-c", "from octavo.cli.main import main; main()", "validate"]
        command += [model, "--port", ports.get(timeout=60)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, **pipes) as process:
            next(line for line in process.stderr if "Every task" in line)
            process.send_signal(signal.SIGINT)
            assert "PASSED" in process.communicate()[0]
        assert (process.returncode, playing.result()) == (0, False)


def test_bad_input_is_refused(octavo, tmp_path):
    model, capture, table = (tmp_path / name for name in ("model.json", "run.bin", "run.csv"))
    LEAKS.save(model)
    capture.write_bytes(CAPTURE)
    table.write_text("time_s,fixed_kpa\n0,1\n")
    assert "octavo simulate" in octavo("validate", model, table, status=2).stderr
    assert "CAPTURE" in octavo("validate", model, status=2).stderr
    assert "exists" in octavo("validate", model, capture, "--report", table, status=2).stderr
    octavo("validate", model, capture, "--report", capture, "--force", status=2)
    assert capture.read_bytes() == CAPTURE
