import tomllib

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from octavo.common.errors import OctavoError
from octavo.recordings import read_data
from octavo.systems import find_project, system_named, system_names
from octavo.trainer.data.examples import measure_examples
from octavo.trainer.project import load_project, project_from_tables
from octavo.trainer.project.settings import parse_settings, with_features, with_settings
from octavo.trainer.project.starter import TRIGGERS, starter_project


@pytest.mark.parametrize("name", system_names())
def test_a_built_in_system_is_what_a_project_file_can_hold(name):
    project = system_named(name).project()
    assert project_from_tables(project.to_tables()).to_tables() == project.to_tables()


def test_the_folder_that_init_made_stands_for_its_project(octavo, tmp_path):
    octavo("init", tmp_path / "device")
    assert find_project(str(tmp_path / "device")) == load_project(tmp_path / "device/project.toml")


def test_settings_reach_recipes_tasks_and_the_project():
    texts = [
        "min_recall=0.9",
        "bellows.algorithm=linear_svm",
        "trigger.swell_slope=90",
        "validation.folds=3",
        "channels.fixed.zero=4",
    ]
    project = find_project("endoworm", parse_settings(texts))
    recipes = [(each.algorithm, each.min_recall) for each in project.recipes.values()]
    assert recipes == [("medium_tree", 0.9), ("linear_svm", 0.9)]
    assert [task.trigger.swell_slope for task in project.description.tasks] == [90, 90]
    assert (project.validation.folds, project.description.channels[1].zero) == (3, 4)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("folds", "KEY=VALUE"),
        ("algoritm=x", "no setting 'algoritm'"),
        ("algorithm=x", "no algorithm 'x'"),
        ("min_recall=98", "min_recall: .* less than or equal to 1"),
        ("recipe=search", "recipe is a table"),
        ("tasks=1", "a key of one task"),
        ("channels.nothing.zero=1", "no setting"),
        ("balloon.trigger.refractory_s=1e308", "time or scale out of all range"),
        ("balloon.trigger.slop=1", "tasks.balloon.trigger.slop: no such key"),
    ],
)
def test_a_bad_setting_is_named(text, message):
    with pytest.raises(OctavoError, match=message):
        find_project("endoworm", parse_settings([text]))


def test_features_go_to_the_task_that_has_them():
    project = with_features(find_project("endoworm"), ["a1, a10", "a13"])
    chosen = [recipe.features for recipe in project.recipes.values()]
    assert chosen == [("a1", "a10", "a13"), ("b1", "b4", "b6")]
    with pytest.raises(OctavoError, match="no feature 'a99'"):
        with_features(project, ["a99"])


@pytest.mark.parametrize("trigger", TRIGGERS)
def test_init_writes_a_project_that_loads_and_never_replaces_one(octavo, tmp_path, trigger):
    octavo("init", tmp_path, "--trigger", trigger)
    [task] = load_project(tmp_path / "project.toml").description.tasks
    assert task.trigger.kind == trigger
    assert "already exists" in octavo("init", tmp_path, status=2).stderr


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("version = 1", "version = 2", "version is 2"),
        ("rate_hz = 100.0\nresample", "resample", "rate_hz: Field required"),
        ('kind = "mean"', 'kind = "meen"', "features.sensor_mean.value: kind is 'meen'"),
        ("gain =", "gian =", "channels.sensor.gian: no such key"),
        ("[[tasks]]", "[tasks]", r"\[\[tasks\]\]"),
        ('"device"', "device", "not valid TOML.* line 4"),
        ('kind = "estimator"', 'features = ["x"]', "no feature 'x'"),
    ],
)
def test_a_mistake_in_a_project_file_is_named(tmp_path, old, new, message):
    path = tmp_path / "project.toml"
    path.write_text(starter_project().text.replace(old, new))
    with pytest.raises(OctavoError, match=message):
        load_project(path)


def test_a_file_saved_on_windows_is_the_same_project(tmp_path):
    text = starter_project().text
    (tmp_path / "clean.toml").write_text(text)
    (tmp_path / "windows.toml").write_text(text, encoding="utf-8-sig", newline="\r\n")
    assert load_project(tmp_path / "windows.toml") == load_project(tmp_path / "clean.toml")


def started(data, trigger=None, **reading):
    project = project_from_tables(tomllib.loads(starter_project(trigger, data, reading).text))
    return project, read_data(data, project.description)


@pytest.mark.parametrize(
    ("heading", "reading"), [("patient", {}), ("herd", {"subject": "herd", "units": {"ph": "V"}})]
)
def test_init_makes_no_feature_of_what_identifies_a_row(tmp_path, heading, reading):
    random = np.random.default_rng(0)
    columns = {"n": range(40), "tube_id": random.permutation(40), heading: np.arange(40) // 4}
    columns |= {"ph": random.random(40), "label": ["a"] * 20 + ["b"] * 20}
    pd.DataFrame(columns).to_csv(tmp_path / "table.csv", index=False)
    project, data = started(tmp_path / "table.csv", **reading)
    assert [channel.name for channel in project.description.channels] == ["ph"]
    assert len({each.subject for each in data.recordings}) == 10


@pytest.mark.parametrize(("rate_hz", "period_s"), [(1000, 0.5), (50, 12), (0.1, 3600)])
def test_init_fits_the_cycle_trigger_to_the_pulses(tmp_path, rate_hz, period_s):
    times = np.arange(round(8.4 * period_s * rate_hz)) / rate_hz
    pulses = lfilter([0.2], [1, -0.8], (times / period_s - 0.3) % 1 < 0.4)
    noise = np.random.default_rng(0).normal(0, 0.01, (2, len(times)))
    columns = {"time_s": times, "hum": noise[0], "slope": pulses + noise[1], "label": "a"}
    pd.DataFrame(columns).to_csv(tmp_path / "run.csv", index=False)
    project, data = started(tmp_path / "run.csv", "cycle")
    examples = measure_examples(project.description, project.description.tasks[0], data)
    assert examples.time_s / period_s == pytest.approx(np.arange(8) + 0.3, abs=0.02)
    assert examples.occurrences.flags["deflated"].all()


def test_init_suits_uneven_times_and_a_heading_that_no_channel_may_have(tmp_path):
    random = np.random.default_rng(0)
    times = np.cumsum(random.choice([10, 20], 400, p=[0.98, 0.02]))
    columns = {"time_ms": times, "input": random.random(400), "label": "a"}
    pd.DataFrame(columns).to_csv(tmp_path / "run.csv", index=False)
    project, data = started(tmp_path / "run.csv")
    assert project.description.resample
    assert len(data.recordings[0].recording) == pytest.approx(400, rel=0.03)


def test_init_says_how_to_declare_what_a_log_does_not(octavo, tmp_path):
    (tmp_path / "a.log").write_text("0312,FE64\n00E2,000A\n")
    command = "init", tmp_path, "--from", tmp_path / "a.log"
    assert "--reading" in octavo(*command, status=2).stderr
    octavo(*command, "--reading", "base=16")
    assert load_project(tmp_path / "project.toml").description.reading.base == 16


def test_an_alarm_names_its_label_in_any_case(tmp_path):
    (tmp_path / "table.csv").write_text("wear,label\n0.5,worn\n0.1,new\n")
    project, _ = started(tmp_path / "table.csv")
    description = with_settings(project, {"decision.alarms": ["Worn"]}).description
    [table] = read_data(tmp_path / "table.csv", description).recordings
    assert table.label_at(None, [0, 1]).tolist() == ["Worn", "new"]


def test_a_model_that_cannot_be_written_leaves_no_report(octavo, tmp_path):
    data, report = tmp_path / "table.csv", tmp_path / "report.html"
    data.write_text("wear,label\n" + "0.5,worn\n0.1,new\n" * 5)
    octavo("init", tmp_path, "--from", data)
    outputs = "-o", data / "model.json", "--report", report
    assert (
        "directory" in octavo("train", tmp_path / "project.toml", data, *outputs, status=2).stderr
    )
    assert not report.exists()


def test_a_table_with_blanks_goes_from_init_to_scores_unedited(octavo, tmp_path):
    random = np.random.default_rng(0)
    sick = random.random(120) < 0.4
    table = pd.DataFrame(
        {
            "gravity": random.normal(1.015 + 0.01 * sick, 0.002),
            "osmo": np.where(np.arange(120) == 5, np.nan, random.normal(600, 200, 120)),
            "label": sick.astype(int),
        }
    )
    data, model = tmp_path / "table.csv", tmp_path / "model.json"
    table.to_csv(data, index=False)
    octavo("init", tmp_path, "--from", data)
    scores = octavo("train", tmp_path / "project.toml", data, "-o", model, "--json").json
    assert scores["accuracy"] > 0.95
    assert (scores["tasks"]["state"]["scored"], scores["tasks"]["state"]["split_by"]) == (
        120,
        "row",
    )
