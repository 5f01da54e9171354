"""`octavo train auto`, on simulated signals whose classes have equal statistics."""

import tomllib
from dataclasses import replace

import numpy as np
import pytest

from octavo.cli.default_board import fitted_to_default_board
from octavo.common.errors import OctavoError
from octavo.pipeline.capture.encoder import encode_capture
from octavo.pipeline.capture.frames import ChannelScale, Layout
from octavo.pipeline.channels import Channel
from octavo.pipeline.description import load_description
from octavo.pipeline.triggers.window import Window
from octavo.recordings import read_data
from octavo.targets import BOARDS
from octavo.trainer.auto import Capacity, auto_project
from octavo.trainer.data.examples import measure_examples
from octavo.trainer.evaluation import evaluate
from octavo.trainer.learning.bank.search import fit_forest
from octavo.trainer.learning.bank.targets import Targets
from octavo.trainer.learning.context import Context
from octavo.trainer.metrics.costs import ChipCost, cost_of_task
from octavo.trainer.project import project_from_tables
from octavo.trainer.reports.summary import held_out_table, summarise
from octavo.trainer.training import train
from support.streams import assert_stream_agrees

SHAPES = "rising", "falling", "even"
TWO_FOLDS = {"validation.folds": 2}


def sawtooth(shape, samples, random):
    """Each shape has the same values, in another order."""
    phase = (np.arange(samples) / random.uniform(18, 24) + random.random()) % 1
    wave = {"rising": phase, "falling": 1 - phase, "even": np.abs(2 * phase - 1)}[shape]
    wave = wave + random.normal(0, 0.05, samples)
    return (wave - wave.mean()) / wave.std()


def write(folder, signals, labels):
    folder.mkdir()
    for at, signal in enumerate(signals):
        rows = "".join(f"{step / 100:.2f},{value:.5f}\n" for step, value in enumerate(signal))
        (folder / f"r{at}.csv").write_text("time_s,x\n" + rows)
    rows = "".join(f"r{at},{label}\n" for at, label in enumerate(labels))
    (folder / "labels.csv").write_text("recording,label\n" + rows)
    return folder


def sawteeth(folder, count, samples, seed=0):
    random, labels = np.random.default_rng(seed), [SHAPES[at % 3] for at in range(count)]
    return write(folder, [sawtooth(label, samples, random) for label in labels], labels)


def accuracy(description, folder):
    [task] = evaluate(description, read_data(folder, description)).tasks
    assert not task.scores.faults
    return task.scores.metrics["accuracy"]


@pytest.fixture(scope="module")
def series(tmp_path_factory):
    return sawteeth(tmp_path_factory.mktemp("auto") / "series", 21, 90)


@pytest.fixture(scope="module")
def training(series):
    return train(*auto_project(series, settings=TWO_FOLDS))


def test_each_series_gets_one_decision_by_its_shape(training, tmp_path):
    assert training.description.tasks[0].trigger == Window(length_s=0.9)
    assert accuracy(training.description, sawteeth(tmp_path / "other", 60, 90, seed=1)) >= 0.95


def test_the_trained_bank_agrees_exactly_with_its_c(training):
    [result] = training.tasks
    task, recording = result.final.task, result.examples.dataset.recordings[0].recording
    assert task.features[0].tolerance == task.features[0].relative_tolerance == 0
    [outcomes] = assert_stream_agrees(training.description, recording)
    assert outcomes.values[0, :3] == pytest.approx(task.typical[0][:3], rel=1e-4)


def test_a_flat_stretch_is_judged_and_a_flat_window_is_a_fault(tmp_path):
    data = sawteeth(tmp_path / "long", 15, 300)
    description = train(*auto_project(data, settings=TWO_FOLDS), time_budget_s=0).description
    partly = np.append(np.full(200, 0.5), sawtooth("even", 100, np.random.default_rng(0)))
    flat = write(tmp_path / "flat", [partly, np.full(300, 0.5)], ["even", "even"])
    [task] = evaluate(description, read_data(flat, description)).tasks
    assert (task.scores.count, task.scores.faults) == (1, {"sensor_stuck": 1})


def test_the_saved_project_trains_to_the_same_model(series, training, tmp_path, octavo):
    model, project = tmp_path / "model.json", tmp_path / "project.toml"
    options = ["--save-project", project, "--set", "validation.folds=2", "--jobs", 1, "--json"]
    result = octavo("train", "auto", series, "-o", model, *options)
    assert "kernels" in result.json["tasks"]["state"]["model"]
    assert held_out_table(training.tasks[0]).title.endswith(", on windows of 0.9 s")
    assert model.read_text() == training.description.to_json()
    saved = project_from_tables(tomllib.loads(project.read_text()))
    again = train(saved, read_data(series, saved.description)).description
    assert again.model_hash == load_description(model).model_hash


def test_the_window_is_chosen_in_each_fold(tmp_path):
    random, labels = np.random.default_rng(0), ["beating", "quiet"] * 4
    # Only a window of over a second is sure to hold a beat.
    beats = 8 * (np.arange(1600) % 150 < 6)
    signals = [random.normal(size=1600) + beats * (label == "beating") for label in labels]
    project, dataset = auto_project(write(tmp_path / "beats", signals, labels), settings=TWO_FOLDS)
    [result] = train(project, dataset).tasks
    assert [each.task.trigger.length_s for each in (result.final, *result.folds)] == [2, 2, 2]
    assert result.held_out.metrics["accuracy"] > 0.95


def test_another_window_shares_no_sample_with_the_rows_left_out(tmp_path):
    project, dataset = auto_project(sawteeth(tmp_path / "two", 2, 1000), window_s=1)
    examples = measure_examples(project.description, project.description.tasks[0], dataset)
    learnt = examples.take((examples.recording == 0) & (examples.occurrences.trigger != 400))
    framed = learnt.framed(Window(length_s=1.5))
    assert framed.occurrences.trigger.tolist() == [0, 150, 600, 750]


def test_the_model_shrinks_until_the_board_takes_it(series):
    def measure(description, recording):
        kernels = getattr(description.tasks[0].leaves[0], "kernels", ())
        return ChipCost(flash=9000, ram=900, cycles_per_sample=1500 + 1500 * len(kernels))

    [result] = train(*auto_project(series, settings=TWO_FOLDS), measure=measure).tasks
    assert result.cost.cycles_per_sample <= 8000
    assert all(sum(fold.details.kernels.values()) <= 8 for fold in result.folds)


def test_with_no_board_named_a_model_too_large_for_an_uno_is_chosen_again(training, monkeypatch):
    def again(measure):
        return measure

    assert fitted_to_default_board(training, again, pytest.fail) is training
    monkeypatch.setitem(BOARDS, "uno", replace(BOARDS["uno"], flash_bytes=3000))
    said = []
    assert callable(fitted_to_default_board(training, again, said.append))
    assert "does not fit an Uno" in said[0]


def test_the_default_budget_leaves_room_for_the_example_sketch(series):
    [recipe] = auto_project(series)[0].recipes.values()
    # On the Arduino core, the sketch was measured at this much more than Octavo's firmware.
    assert recipe.budget.flash + 5774 <= BOARDS["uno"].flash_bytes
    assert recipe.budget.ram + 440 <= BOARDS["uno"].ram_bytes


def test_impossible_requests_are_refused(series):
    with pytest.raises(OctavoError, match=r"longest recording, 0\.9 s"):
        auto_project(series, window_s=2)
    with pytest.raises(OctavoError, match="no feature fits"):
        train(*auto_project(series, capacity=Capacity(ram=300)))


def test_many_classes_share_the_banks_totals(tmp_path):
    def tones(folder, seed):
        random, pitches = np.random.default_rng(seed), np.tile(np.arange(16), 6)
        phases = 0.2 * 1.17 ** pitches[:, None] * (np.arange(100) + 50 * random.random((96, 1)))
        signals = np.sin(phases) + random.normal(0, 0.05, phases.shape)
        return write(folder, signals, [f"tone{at}" for at in pitches])

    training = train(*auto_project(tones(tmp_path / "one", 0), settings=TWO_FOLDS), time_budget_s=0)
    assert sum(leaf.kind == "kernel_bank" for leaf in training.description.tasks[0].leaves) == 12
    assert accuracy(training.description, tones(tmp_path / "other", 1)) > 0.9


def test_a_vector_of_16_bit_counts_far_from_zero_is_taken(tmp_path):
    random = np.random.default_rng(0)
    for at in range(16):
        spike = 40 * np.exp(-(((np.arange(200) - 175) / (2 + 4 * (at % 2))) ** 2))
        rows = 900 + spike[:, None] + random.normal(0, 0.01, (200, 3))
        table = np.column_stack([np.arange(200) / 100, rows, np.full(200, at % 2)])
        header = "time_s,ax,ay,az,label"
        np.savetxt(tmp_path / f"{at}.csv", table, "%.8g", ",", header=header, comments="")
    project, dataset = auto_project(tmp_path, settings=TWO_FOLDS)
    assert project.description.channels[0].max_count > 1023
    assert list(project.description.tasks[0].filters) == ["a_magnitude"]
    training = train(project, dataset, time_budget_s=0)
    assert training.tasks[0].held_out.metrics["accuracy"] == 1
    assert_stream_agrees(training.description, dataset.recordings[0].recording)


def test_captures_keep_the_boards_own_scale(tmp_path):
    scale, random = ChannelScale("pressure", "kPa", 0.25, 40.0), np.random.default_rng(0)
    layout = Layout("uno", None, 200.0, (scale,), packed=True)
    for at in range(6):
        counts = (500 + 90 * sawtooth(SHAPES[at % 2], 600, random)).astype(np.int16)
        (tmp_path / f"run{at}.capture").write_bytes(encode_capture(layout, counts[:, None]))
    rows = "".join(f"run{at},{SHAPES[at % 2]}\n" for at in range(6))
    (tmp_path / "labels.csv").write_text("recording,label\n" + rows)
    training = train(*auto_project(tmp_path, 0.5, settings=TWO_FOLDS), time_budget_s=0)
    assert training.description.channels == (Channel(**scale._asdict()),)
    assert training.description.rate_hz == 200
    assert training.tasks[0].held_out.metrics["accuracy"] > 0.9


def test_recordings_shorter_than_the_window_are_named(training, tmp_path):
    random = np.random.default_rng(1)
    signals = [sawtooth("rising", samples, random) for samples in (90, 89, 120, 40)]
    data = read_data(write(tmp_path / "mixed", signals, ["rising"] * 4), training.description)
    summary = summarise(evaluate(training.description, data))
    assert summary.plain["tasks"]["state"]["too_short"] == ["r1", "r3"]
    assert any("2 of the 4 recordings are shorter" in note for note in summary.notes)
    assert summarise(training).plain["tasks"]["state"]["too_short"] == []


@pytest.mark.parametrize(
    ("labels", "kind", "other"),
    [
        ([55, 62, 71, 88, 93, 104, 120, 133], "value", "class"),
        ([60, 80, 100, 120, 140, 160] * 2, "class", "value"),
        (range(1, 13), "class", "value"),
        (range(101, 109), "class", "value"),
        ([1, 2, 3, 5, 12, 16, 17, 24], "class", "value"),
    ],
)
def test_whole_numbers_are_codes_or_measurements(tmp_path, labels, kind, other):
    data = write(tmp_path / "data", np.random.default_rng(0).normal(size=(len(labels), 60)), labels)
    project, dataset = auto_project(data)
    assert project.description.tasks[0].decision.kind == kind
    assert any(f"--set decision.kind={other}" in note for note in dataset.notes)
    overruled, _ = auto_project(data, settings={"decision.kind": other})
    assert overruled.description.tasks[0].decision.kind == other


def test_short_series_without_times_are_no_table_of_rows(tmp_path):
    data = write(tmp_path / "data", np.zeros((16, 1)), "ab" * 8)
    for at, series in enumerate(np.random.default_rng(0).normal(size=(16, 24))):
        np.savetxt(data / f"r{at}.csv", series, header="x", comments="")
    with pytest.raises(OctavoError, match="rate_hz=100"):
        auto_project(data)
    project, _ = auto_project(data, settings={"reading.rate_hz": 100})
    assert project.description.tasks[0].trigger == Window(length_s=0.24)


def test_a_required_recall_holds_on_new_recordings(tmp_path):
    def overlapping(name, seed):
        random, labels = np.random.default_rng(seed), ["sound", "sound", "worn"] * 50
        sizes = [1.25 if label == "worn" else 1 for label in labels]
        return write(tmp_path / name, [random.normal(0, at, 30) for at in sizes], labels)

    def scores(task):
        model = project.description.replace(tasks=(task,))
        return evaluate(model, other).tasks[0].scores.metrics

    settings = {"decision.alarms": ["worn"], "min_recall": 0.9}
    project, dataset = auto_project(overlapping("learnt", 0), settings=settings)
    examples = measure_examples(project.description, project.description.tasks[0], dataset)
    task = project.recipes["state"].fit(examples, Context(0)).task
    other = read_data(overlapping("other", 1), project.description)
    usual, careful = scores(task.replace(model=task.model.replace(threshold=0))), scores(task)
    assert usual["recall"] < 0.75 and careful["recall"] >= 0.88 and careful["accuracy"] > 0.4


def test_long_recordings_of_one_length_are_no_single_cases(tmp_path):
    project, _ = auto_project(sawteeth(tmp_path / "long", 15, 1200))
    assert project.recipes["state"].windows_s == (0.25, 0.5, 1, 2, 4, 12)


def test_a_regressor_refuses_an_alarm_before_training(series):
    with pytest.raises(OctavoError, match="has no alarm"):
        auto_project(series, settings={"decision.kind": "value", "decision.alarms": ["100"]})


@pytest.mark.filterwarnings("error")
def test_many_classes_with_few_rows_draw_no_warning():
    labels = np.array([f"c{at // 2 + at % 2}" for at in range(24)])
    targets, rows = Targets(labels, tuple(np.unique(labels))), np.arange(24)
    assert len(fit_forest(rows[:, None], targets, rows, seed=0).classes_) == 13


@pytest.mark.parametrize("window_s", [np.nan, np.inf])
def test_a_window_that_is_no_number_is_refused(series, window_s):
    with pytest.raises(OctavoError, match="a window must last"):
        auto_project(series, window_s)


def test_a_lone_window_is_timed_over_several_decisions(training):
    [result], timed = training.tasks, []
    cost = cost_of_task(lambda _, recording: timed.append(recording), [], result.examples)
    cost(result.final.task)
    first = result.examples.dataset.recordings[0].recording
    assert np.array_equal(timed[0].counts, np.tile(first.counts, (6, 1)))
