"""The viewer, as a user meets it: the command in its own process, and the page in Chromium."""

import contextlib
import http.client
import json
import queue
import re
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import numpy as np
import pytest
from playwright.sync_api import expect

from octavo.common.errors import OctavoError
from octavo.host.link import playback, record
from octavo.host.validation import validate_capture
from octavo.host.validation.report import write_report
from octavo.host.viewer.labelling import Labelling, Span
from octavo.host.viewer.live import follow_port
from octavo.host.viewer.loading import load
from octavo.host.viewer.server import serve
from octavo.host.viewer.timeline import PlotRow, Timeline
from octavo.models.forms.linear import Linear
from octavo.models.model import Model
from octavo.pipeline.capture.encoder import Encoder, encode_capture
from octavo.pipeline.capture.frames import Layout, Trouble
from octavo.pipeline.channels import Channel
from octavo.pipeline.decisions.regress import Regress
from octavo.pipeline.description import Description
from octavo.pipeline.primitives.statistics import Mean
from octavo.pipeline.task import Feature, Task
from octavo.pipeline.triggers.window import Window
from octavo.recordings import format_recording, read_data
from octavo.recordings.labels import read_labels
from support import bench, wire
from support.browser import chromium

LEAKS, PRESSURES = bench.leak_detector(), bench.pressures(40)
CYCLES = len(bench.true_decisions(LEAKS, PRESSURES))
STREAM = bench.capture_of(LEAKS, PRESSURES)
PATIENCE_MS = 120_000
expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def page(browser):
    """Fails on a script error, or a request to anywhere but the page's own server."""
    opened, errors, addresses = browser.new_page(), [], []
    opened.set_default_timeout(PATIENCE_MS)
    opened.on("pageerror", lambda error: errors.append(error))
    opened.on("request", lambda request: addresses.append(urlsplit(request.url).hostname))
    yield opened
    opened.close()
    assert (errors, set(addresses)) == ([], {"127.0.0.1"})


@pytest.fixture
def folder(tmp_path):
    LEAKS.save(tmp_path / "model.json")
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "run 1.csv").write_text(format_recording(LEAKS, PRESSURES))
    (tmp_path / "run.bin").write_bytes(STREAM)
    return tmp_path


@pytest.fixture
def cable(tmp_path):
    plugged = wire.Cable(tmp_path / "port")
    yield plugged
    plugged.unplug()


@contextlib.contextmanager
def view(page, *arguments, begin=lambda: None):
    command = [sys.executable, "-c", "from octavo.cli.main import main; main()", "view"]
    with subprocess.Popen([*command, *map(str, arguments)], stdout=subprocess.PIPE) as process:
        try:
            address = process.stdout.readline().decode().strip()
            begin()
            page.goto(address)
            page.wait_for_selector("#stage[data-end]")
            page.wait_for_selector("#label-note:not(:empty)", state="attached")  # labels are loaded
            yield process
        finally:
            process.terminate()
    assert process.returncode == 0


def point(page, time_s, row):
    """Read from the drawn axis, so that the page's own arithmetic is checked."""
    measure = """selector => [...document.querySelectorAll(selector)]
        .map(node => [node.textContent, node.getBoundingClientRect()])"""
    ticks = page.evaluate(measure, ".xtick text")
    times, middles = zip(
        *((float(text), at["x"] + at["width"] / 2) for text, at in ticks), strict=True
    )
    names = page.evaluate(measure, "#names div")
    y = next(box["y"] for text, box in names if row in text) + 20
    return float(np.polyval(np.polyfit(times, middles, 1), time_s)), y


def drag_label(page, start_s, end_s, row, label):
    page.mouse.move(*point(page, start_s, row))
    page.mouse.down()
    page.mouse.move(*point(page, end_s, row), steps=3)
    page.mouse.up()
    page.locator("#label").fill(label)
    page.keyboard.press("Enter")


def test_decisions_show_their_features_and_the_view_moves(page, folder):
    with view(page, folder / "run.bin", "--model", folder / "model.json"):
        expect(page.locator("#facts")).to_contain_text("decisions by the board")
        expect(page.locator("#names div")).to_have_count(9)
        page.mouse.click(*point(page, 7.5, "fixed"))
        expect(page.locator("#decision caption")).to_have_text("fixed: leak")
        expect(page.locator("#decision")).to_contain_text("a7")
        page.keyboard.press("n")
        expect(page.locator("#decision caption")).to_have_text("bellows: leak")
        page.keyboard.press("0")
        page.mouse.wheel(0, -200)
        page.wait_for_selector("#stage:not([data-start='0'])")


def test_decisions_reach_the_page_in_several_answers(page, folder, monkeypatch):
    monkeypatch.setattr("octavo.host.viewer.timeline.DECISIONS_PER_ANSWER", 4)
    timeline = load(folder / "run.bin", LEAKS)
    assert len(timeline.state(0, 0)["decisions"]) == 4 < CYCLES
    labels = [each.label for each in timeline.decisions]
    with serve(timeline, Labelling(timeline, folder / "run.bin", None, LEAKS), 0) as address:
        page.goto(address)
        expect(page.locator("#legend li")).to_have_text(
            [f"{label} {labels.count(label)}" for label in dict.fromkeys(labels)]
        )


def test_a_regressors_value_is_shown(page, tmp_path):
    level = Feature(name="level", value=Mean(signal="pulse"))
    doubling = Model(n_features=1, form=Linear(weights=[[2]], bias=[0.5]))
    task = Task(name="rate", trigger=Window(length_s=5), features=[level], decision=Regress())
    tasks, channels = [task.replace(model=doubling)], [Channel(name="pulse")]
    Description(system="pulse", rate_hz=10, channels=channels, tasks=tasks).save(
        tmp_path / "m.json"
    )
    table = tmp_path / "pulse.csv"
    table.write_text("time_s,pulse\n" + "".join(f"{n / 10},{n // 50 * 9}\n" for n in range(150)))
    with view(page, table, "--model", tmp_path / "m.json"):
        expect(page.locator(".textpoint")).to_have_text(["0.5", "18.5", "36.5"])


def test_dragging_labels_a_span_and_keeps_the_files_other_rows(page, folder):
    labels = folder / "data" / "labels.csv"
    before = b"recording;cavity;start_s;end_s;label;notes\r\nrun 1;mobile;0;5;right;as new\r\n"
    labels.write_bytes(before)
    with view(page, folder / "data" / "run 1.csv"):
        expect(page.locator("#labels li")).to_have_count(1)
        drag_label(page, 10, 5, "fixed", "leak")
        expect(page.locator("#labels li")).to_have_count(2)
        saved = labels.read_bytes()
        assert saved.startswith(before)
        [recording] = read_data(folder / "data", LEAKS).recordings
        added = recording.intervals[1]
        assert (added.channel, added.label) == ("fixed", "leak")
        assert (added.start_s, added.end_s) == pytest.approx((5, 10), abs=0.15)

        drag_label(page, 8, 12, "fixed", "right")
        expect(page.locator("#problem")).to_contain_text("overlaps")
        page.keyboard.press("Escape")
        page.get_by_label("Remove right").click()
        expect(page.locator("#labels li")).to_have_count(1)
        assert b"as new" not in labels.read_bytes()
        page.locator("#undo").click()
        expect(page.locator("#labels li")).to_have_count(2)
        assert labels.read_bytes() == saved


def test_users_text_stays_text(page, tmp_path):
    tag, formula = "<b>x</b>", '=1+1 <a href="#">'
    table = tmp_path / "<i>.csv"
    table.write_text(f"time_s,{tag}\n" + "".join(f"{n / 10},{n % 7 / 3}\n" for n in range(300)))
    with view(page, table):
        expect(page.locator("#name")).to_have_text(table.name)
        drag_label(page, 5, 25, "x", formula)
        expect(page.locator("#labels li")).to_contain_text(formula)
        expect(page.locator(".textpoint")).to_have_text(formula)
        assert page.locator("b, i, a, #chart tspan[style*=bold]").count() == 0
    assert "'=1+1" in (tmp_path / "labels.csv").read_text()


def test_a_live_stream_is_followed_judged_and_labelled(page, folder):
    sniffed, ports = folder / "sniffed.bin", queue.Queue()
    sniffed.write_bytes(bench.capture_of(LEAKS.replace(tasks=()), PRESSURES, []))
    with ThreadPoolExecutor(1) as pool:
        pool.submit(playback.play, sniffed, 8, ports.put)
        options = "--model", folder / "model.json", "-o", folder / "kept.bin"
        with view(page, "--port", ports.get(timeout=60), *options):
            page.wait_for_selector("#stage[data-end^='40']")
            expect(page.locator("#facts")).to_contain_text("Python reference")
            expect(page.locator("#legend")).to_contain_text("leak")
            drag_label(page, 20, 30, "mobile", "LEAK")
            expect(page.locator("#labels li")).to_have_count(1)
    assert (folder / "kept.bin").read_bytes() == sniffed.read_bytes()
    [saved] = read_labels(folder / "labels.csv")
    assert (saved.recording, saved.channel, saved.label) == ("kept", "mobile", "leak")
    assert (saved.start_s, saved.end_s) == pytest.approx((20, 30), abs=0.15)


def test_labels_are_added_changed_and_removed_by_keyboard(page, folder):
    labels, header = folder / "labels.csv", "recording,cavity,start_s,end_s,label,subject,notes\n"
    labels.write_text(header + "run,mobile,0,5,right,ann,as new\n")
    items, keys = page.locator("#labels li"), page.keyboard
    with view(page, folder / "run.bin"):
        page.locator("#add").focus()
        keys.press("Tab")
        keys.press("e")
        keys.type("leak")
        for key in "Tab", "Tab", "Tab", "6", "Enter":
            keys.press(key)
        expect(items.locator("button").first).to_be_focused()
        expect(items).to_contain_text("leak mobile, 0 to 6")
        assert labels.read_text() == header + "run,mobile,0,6,leak,ann,as new\n"
        keys.press("Delete")
        expect(items).to_have_count(0)
        assert labels.read_text() == header + "run,,,,,ann,as new\n"
        keys.press(".")
        keys.press("l")
        keys.type("right")
        keys.press("Enter")
        expect(items).to_have_count(1)
    [saved] = read_labels(labels)
    assert (saved.label, saved.channel, saved.subject) == ("right", "fixed", "ann")
    assert saved.start_s <= 1.2 < saved.end_s < 6


@pytest.mark.parametrize("pause_ms", [0, 300])
def test_a_double_click_acts_once(page, folder, pause_ms):
    def double_click(button):
        box = button.bounding_box()
        page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        for count in 1, 2:
            page.mouse.down(click_count=count)
            page.mouse.up(click_count=count)
            page.wait_for_timeout(pause_ms)

    labels = folder / "labels.csv"
    rows = "".join(f"run,{start},{start + 1},leak\n" for start in range(9))
    labels.write_text("recording,start_s,end_s,label\n" + rows)
    with view(page, folder / "run.bin"):
        double_click(page.get_by_label("Remove leak").first)
        expect(page.locator("#labels li")).to_have_count(8)
        page.keyboard.press("l")
        page.locator("#label").fill("leak")
        double_click(page.get_by_role("button", name="Save"))
        expect(page.locator("#labels li")).to_have_count(9)
        expect(page.locator("#dialog")).to_be_hidden()
    assert [each.start_s for each in read_labels(labels)] == [*range(1, 9), 0]


def test_banners_stay_and_the_plot_catches_up_after_the_form(page, folder, cable):
    encoder, banners = Encoder(Layout.of(LEAKS.replace(tasks=()))), page.locator("#banners")

    def send(start_s, end_s):
        part = slice(200 * start_s, 200 * end_s)
        cable.send(encoder.hello() + encoder.samples(PRESSURES.counts[part], PRESSURES.lines[part]))

    options = "--port", cable.link, "--model", folder / "model.json", "-o", folder / "kept.bin"
    with view(page, *options, begin=lambda: send(0, 4)) as process:
        expect(page.locator("#add")).to_be_visible()
        page.keyboard.press("l")
        send(4, 40)
        cable.send(encoder.status(Trouble.SENSOR_STUCK, 1))
        expect(page.locator("#status")).to_contain_text("40.0 s")
        expect(banners).to_contain_text("FAULT: sensor stuck (fixed)")
        expect(banners).to_contain_text("has sent no frame since 40.0 s")
        cable.unplug()
        expect(banners).to_contain_text("Disconnected at 40.0 s")
        assert float(page.locator("#stage").get_attribute("data-end")) < 39
        page.keyboard.press("Escape")
        page.wait_for_selector("#stage[data-end^='40']")

        cable.plug()
        other = wire.layout_of(2)
        while "other firmware" not in banners.inner_text():
            cable.offer(encode_capture(other, *wire.noise(other, 40)))
            page.wait_for_timeout(200)
        expect(banners).to_contain_text("kept-2.bin")
        expect(banners).to_contain_text("disconnected at 40.0 s, and is back")
        process.terminate()
        expect(page.locator("#error")).to_contain_text("Octavo has stopped")
        expect(banners).to_contain_text("ALARM: leak on")
    assert len(load(folder / "kept.bin", LEAKS).decisions) == CYCLES


def test_a_port_that_closes_with_its_last_samples_is_reported(page, folder, cable):
    with view(page, "--port", cable.device, begin=lambda: cable.send(STREAM[:9000])):
        cable.send(STREAM[9000:12000])
        cable.unplug()
        expect(page.locator("#banners")).to_contain_text(f"Disconnected: {cable.device} closed")


def test_a_wrong_baud_rate_is_told_on_the_page(page, cable, monkeypatch):
    monkeypatch.setattr(record, "PATIENCE_S", 1.0)
    timeline, noise = Timeline("a port", live=True), np.random.default_rng(0).bytes(3000)
    with serve(timeline, Labelling(timeline, None)) as address:
        page.goto(address)
        follow_port(
            timeline, None, cable.device, 9600, threading.Event(), lambda: cable.send(noise)
        )
        expect(page.locator("#banners")).to_contain_text(re.compile("9600 baud.*rate is wrong"))


def test_a_silent_port_ends_the_command(octavo, cable, monkeypatch):
    monkeypatch.setattr(record, "PATIENCE_S", 0.2)
    assert "sent nothing" in octavo("view", "--port", cable.device, status=2).stderr


def test_a_tab_from_an_earlier_run_says_so(page, folder):
    timeline = load(folder / "run.bin", None)
    labelling = Labelling(timeline, folder / "run.bin")
    with serve(timeline, labelling) as address:
        page.goto(address)
        page.wait_for_selector("#stage[data-end]")
    with serve(timeline, labelling, urlsplit(address).port):
        page.keyboard.press("+")
        expect(page.locator("#error")).to_contain_text("from an earlier run")


def test_a_label_has_one_colour_in_every_mode(page, folder):
    rows = "".join(f"{name},0,5,leak\n{name},5,9,right\n" for name in ("run", "run 1"))
    (folder / "labels.csv").write_text("recording,start_s,end_s,label\n" + rows)
    colours = "nodes => nodes.map(node => node.style.background)"
    found = []
    for path, model in ("run.bin", LEAKS), ("run.bin", None), ("data/run 1.csv", None):
        timeline = load(folder / path, model)
        with serve(timeline, Labelling(timeline, folder / path, None, model)) as address:
            page.goto(address)
            expect(page.locator("#labels li")).to_have_count(2)
            found.append(page.eval_on_selector_all("#labels .swatch", colours))
            assert set(page.eval_on_selector_all("#legend .swatch", colours)) <= set(found[0])
    assert found[0] == found[1] == found[2] and len(set(found[0])) == 2


def check_readable_on_a_phone(page):
    smallest = """() => Math.min(...[...document.querySelectorAll("body *")]
        .filter(node => [...node.childNodes].some(at => at.nodeType == 3 && at.data.trim()))
        .map(at => parseFloat(getComputedStyle(at).fontSize) * (at.getScreenCTM?.().a ?? 1)))"""
    assert page.evaluate(smallest) >= 12
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_the_viewer_and_the_report_are_readable_on_a_phone(page, folder):
    page.set_viewport_size({"width": 360, "height": 640})
    with view(page, folder / "run.bin", "--model", folder / "model.json"):
        assert page.locator("#overview").bounding_box()["width"] > 280
        drag_label(page, 5, 15, "fixed", "leak")
        expect(page.locator("#labels li")).to_contain_text("fixed")
        check_readable_on_a_phone(page)
    [saved] = read_labels(folder / "labels.csv")
    assert (saved.start_s, saved.end_s) == pytest.approx((5, 15), abs=0.3)
    fewer = bench.capture_of(LEAKS, PRESSURES, bench.true_decisions(LEAKS, PRESSURES)[1:])
    write_report(validate_capture(LEAKS, fewer), folder / "report.html")
    page.goto("about:blank")
    page.set_content((folder / "report.html").read_text())
    expect(page.locator("figure").first).to_be_attached()
    check_readable_on_a_phone(page)


def test_only_the_page_can_read_or_write(folder):
    capture = folder / "run.bin"
    timeline = load(capture, None)
    body = json.dumps({"new": {"label": "leak", "start_s": 1, "end_s": 2}})
    with serve(timeline, Labelling(timeline, capture)) as address:
        url = urlsplit(address)
        own = {"Host": url.netloc, "Origin": f"http://{url.netloc}"}

        def status(method, path, headers, body=None):
            with contextlib.closing(http.client.HTTPConnection(url.netloc)) as connection:
                connection.request(method, path, body, headers)
                return connection.getresponse().status

        labels, renamed = url.path + "labels", f"other.invalid:{url.port}"
        assert url.hostname == "127.0.0.1"
        assert status("GET", "/state", own) == status("GET", "/wrong/state", own) == 403
        assert status("GET", url.path + "state", {"Host": renamed}) == 403
        assert status("GET", url.path + "../server.py", own) == 400
        assert status("GET", url.path + "samples?start=nan", own) == 400
        assert status("POST", "/wrong/labels", own, body) == 403
        assert status("POST", labels, {"Host": url.netloc}, body) == 403
        assert status("POST", labels, own | {"Origin": "http://127.0.0.1"}, body) == 403
        assert status("POST", labels, {"Host": renamed, "Origin": f"http://{renamed}"}, body) == 403
        assert status("POST", labels, own, body.replace("2", "0")) == 400
        assert status("POST", labels, own, "{") == 400
        assert not (folder / "labels.csv").exists()
        assert status("POST", labels, own, body) == 200
    assert "recording,channel," in (folder / "labels.csv").read_text()


@pytest.mark.parametrize("model", [None, LEAKS, bench.leak_detector(6)])
def test_a_capture_has_its_decisions_with_any_model_or_none(folder, model):
    assert len(load(folder / "run.bin", model).decisions) == CYCLES


def test_a_system_gives_the_labels_allowed_before_there_is_a_model(page, folder):
    with view(page, folder / "data" / "run 1.csv", "--system", "endoworm"):
        drag_label(page, 5, 10, "bellows", "leek")
        expect(page.locator("#problem")).to_contain_text("not one of right, leak")
        expect(page.locator("#channel")).to_have_value("bellows")
    assert not (folder / "data" / "labels.csv").exists()


def test_row_numbers_are_never_saved_as_seconds(tmp_path):
    table = tmp_path / "untimed.csv"
    table.write_text("x,y\n" + "1.5,2.5\n" * 20)
    with pytest.raises(OctavoError, match="no times"):
        Labelling(load(table, None), table).change(None, Span(label="leak", start_s=2, end_s=5))


def test_lost_samples_break_the_line_and_are_marked(tmp_path):
    frames = bench.frames_of(bench.capture_of(LEAKS, PRESSURES))
    (tmp_path / "run.bin").write_bytes(b"".join(frames[:300] + frames[320:]))
    timeline = load(tmp_path / "run.bin", None)
    [mark] = timeline.marks
    points = timeline.stretch(mark.start_s - 1, mark.end_s + 1, 1000)[1]
    assert points["y"].count(None) == 1
    assert not [x for x in points["x"] if mark.start_s <= x < mark.end_s - 1e-9]


def test_an_hour_is_thinned_without_losing_a_spike():
    timeline, values = Timeline("hour", [PlotRow("x")]), np.zeros(7120_000)
    values[345_678] = 7
    timeline.add(np.arange(len(values)) / 200, [values], continues=False)
    for start, end in (0, 3600), (1500, 1900), (1728, 1729):
        [points] = timeline.stretch(start, end, 500)
        assert len(points["x"]) <= 1002
        assert points["x"][points["y"].index(7)] == 345_678 / 200


def test_samples_wait_on_disk_and_the_oldest_are_forgotten():
    timeline, step = Timeline("days", [PlotRow("x")], max_values=4_000_000), 100_003
    tracemalloc.start()
    for start in range(0, 100 * step, step):
        indices = np.arange(start, start + step)
        timeline.add(indices / 200, [indices % 1000], continues=True)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 5e6
    first_s, last_s = timeline.state(0, 0)["span"]
    assert last_s - first_s == pytest.approx(4_000_000 / 200, rel=0.01)
    for start_s in first_s, last_s - 60:
        [points] = timeline.stretch(start_s, start_s + 60, 8000)
        np.testing.assert_array_equal(np.rint(np.array(points["x"]) * 200) % 1000, points["y"])


def test_bad_input_is_refused_before_serving(octavo, folder):
    bench.shake_detector().save(folder / "other.json")
    assert "--port" in octavo("view", status=2).stderr
    assert "folder" in octavo("view", folder, status=2).stderr
    octavo("view", folder / "absent.csv", status=2)
    assert not octavo("view", "--port", folder / "absent", status=2).stdout
    wrong = octavo("view", folder / "run.bin", "--model", folder / "other.json", status=2)
    assert "captured at 200 Hz, not 50 Hz" in wrong.stderr
