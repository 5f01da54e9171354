import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from octavo.common.errors import OctavoError
from octavo.host.build import project as build_project
from octavo.host.build.builder import build, load_built
from octavo.host.simulate.run import simulate
from octavo.host.toolchains.pio import SETTINGS
from octavo.pipeline.recording import Recording
from octavo.targets.program import DoesNotFit
from support.gauges import gauge, sniffer

MEGA, PIC = "mega2560", "pic18f4550"


def with_main(monkeypatch, text):
    pic_vector = "#ifdef __SDCC\nvoid serve(void) __interrupt(1) {}\n#endif\n"
    files = {"main.c": f"#include <stdint.h>\n{pic_vector}{text}\n", "other.c": "int other;\n"}
    monkeypatch.setattr(build_project, "generate_firmware", lambda *_: files)


def test_the_project_builds_the_same_image_with_plain_platformio(built, tmp_path):
    project = shutil.copytree(built.folder, tmp_path / "moved here")
    environment = os.environ | SETTINGS | {"PLATFORMIO_CORE_DIR": str(tmp_path / "core")}
    subprocess.run(
        [sys.executable, "-m", "platformio", "run"], cwd=project, env=environment, check=True
    )
    image = project / ".pio" / "build" / built.board.name / "firmware.hex"
    assert image.read_bytes() == built.image.read_bytes()


def test_the_folder_is_all_that_is_needed_to_open_it(built):
    opened = load_built(built.folder)
    assert opened.description.model_hash == built.description.model_hash
    assert (opened.settings, opened.program) == (built.settings, built.program)


def test_edited_sources_are_built_again_and_never_overwritten(built_for, tmp_path):
    built = built_for(MEGA)
    project = shutil.copytree(built.folder, tmp_path / "an $edited rig")
    configuration = project / "src" / "firmware_config.h"
    configuration.write_text(
        configuration.read_text() + "#undef BAUD_DIVISOR\n#define BAUD_DIVISOR 3u\n"
    )
    assert load_built(project).program.flash != built.program.flash
    with pytest.raises(OctavoError, match="edited since"):
        build(built.description, MEGA, project)
    assert "#undef" in configuration.read_text()


@pytest.mark.parametrize(
    ("name", "cause"),
    [("firmware.hex", "has changed"), ("firmware.elf", "has changed"), ("build.json", "damaged")],
)
def test_a_damaged_folder_is_refused(built_for, tmp_path, name, cause):
    project = shutil.copytree(built_for(MEGA).folder, tmp_path / "damaged")
    (project / name).write_bytes((project / name).read_bytes()[:200])
    with pytest.raises(OctavoError, match=cause):
        load_built(project)


def test_a_model_saved_over_the_folders_own_does_not_pass_for_the_image(built_for, tmp_path):
    built = built_for(MEGA)
    project = shutil.copytree(built.folder, tmp_path / "retrained")
    built.description.replace(provenance=None).save(project / "model.json")
    with pytest.raises(OctavoError, match="not the model that the image was built from"):
        load_built(project)


def test_the_users_own_platformio_settings_stay_out(built_for, monkeypatch, tmp_path):
    built = built_for(MEGA)
    monkeypatch.setenv("PLATFORMIO_BUILD_DIR", str(tmp_path / "theirs"))
    monkeypatch.setenv("PLATFORMIO_BUILD_FLAGS", "-O0")
    assert build(built.description, MEGA, tmp_path / "out").program == built.program


def test_options_become_settings_and_a_sniffer_needs_no_model(octavo, tmp_path):
    options = ["--baud", 500000, "--crystal-hz", 8000000, "--analog-pin", "fixed=RA5", "--sniffer"]
    result = octavo(
        "build", "endoworm", "--board", PIC, "-o", tmp_path / "out", *options, "--json"
    ).json
    settings = result["settings"]
    assert (settings["baud"], settings["crystal_hz"]) == (500000, 8000000)
    assert settings["analog_pins"]["fixed"] == "RA5"
    assert result["model_hash"] is None
    assert result["flash_bytes"] == load_built(tmp_path / "out").flash


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--board", "due"], "no board 'due'"),
        (["--board", MEGA, "--compiler", "xc8"], "built with avr-gcc"),
        (["--board", MEGA, "--analog-pin", "A3"], "NAME=PIN"),
        (["--board", PIC, "--bootloader-offset", "high"], "not an address"),
    ],
)
def test_bad_options_leave_nothing(octavo, tmp_path, options, cause):
    gauge(sniffer()).save(tmp_path / "model.json")
    finished = octavo("build", tmp_path / "model.json", "-o", tmp_path / "out", *options, status=2)
    assert cause in finished.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["model.json"]


STATIC = "volatile uint8_t big[{}]; int main(void) {{ big[big[0]] = 1; return 0; }}"
LOCAL = """volatile uint8_t big[7000];
    int main(void) { volatile uint8_t local[1500]; local[big[0]] = 1; return local[big[1]]; }"""
TABLE = """const uint8_t a[20000] = {1}, b[20000] = {2}; volatile uint16_t i;
    int main(void) { return a[i] + b[i]; }"""
# Calls from the handler too keep these functions' arguments on the stack.
WIDE = "int32_t a, int32_t b, int32_t c, int32_t d, int32_t e, int32_t f"
DEEP = "\n".join(
    [f"int32_t f0({WIDE}) {{ return a + b + c + d + e + f; }}"]
    + [f"int32_t f{n + 1}({WIDE}) {{ return f{n}(b, c, d, e, f, a) + a; }}" for n in range(6)]
    + ["void low(void) __interrupt(2) { f6(1, 1, 1, 1, 1, 1); }"]
    + ["int main(void) { return f6(1, 2, 3, 4, 5, 6); }"]
)


@pytest.mark.parametrize(
    ("board", "main", "figures"),
    [
        (MEGA, STATIC.format(9000), r"9,000 bytes of RAM, where there is room for 8,192"),
        (MEGA, LOCAL, r"8,5\d\d bytes of RAM \(7,000 static and 1,5\d\d of stack\)"),
        (PIC, STATIC.format(5000), r"5,0\d\d bytes of static RAM, where there is room for 1,776"),
        (PIC, STATIC.format(1600), r"no free stretch of RAM holds a variable of 1,600 bytes"),
        (PIC, TABLE, r"40,\d\d\d bytes of flash, where there is room for 32,768"),
        (PIC, DEEP, r"\d\d\d bytes of stack, where there is room for 255"),
    ],
    ids=["mega-ram", "mega-stack", "pic-ram", "pic-piece", "pic-flash", "pic-stack"],
)
def test_what_does_not_fit_is_refused_with_the_figures(monkeypatch, tmp_path, board, main, figures):
    with_main(monkeypatch, main)
    with pytest.raises(DoesNotFit, match=figures):
        build(sniffer(), board, tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_a_model_with_no_alarm_label_gets_no_alarm_pin(octavo, tmp_path):
    description = gauge(sniffer())
    [task] = description.tasks
    quiet = description.replace(tasks=[task.replace(decision=task.decision.replace(alarms=()))])
    quiet.save(tmp_path / "model.json")
    command = "build", tmp_path / "model.json", "--board", MEGA, "-o", tmp_path / "out"
    assert "--alarm LABEL" in octavo(*command, "--alarm-pin", 8, status=2).stderr
    done = octavo(*command)
    assert "alarm" not in done.stdout.split("Signal")[1] and "no alarm pin" in done.stderr
    run = simulate(load_built(tmp_path / "out"), Recording("", np.full((100, 4), 9, np.int16)))
    assert (run.level("alarm", 0.4), run.level("fault", 0.4)) == (None, 1)


def test_build_says_that_retraining_adds_the_guards(octavo, tmp_path):
    stored = Path(__file__).parents[2] / "stored" / "v1" / "endoworm" / "model.json"
    done = octavo("build", stored, "--board", MEGA, "-o", tmp_path / "out", "--json")
    assert done.json["unguarded_tasks"] == ["balloon", "bellows"]
    assert "Retraining" in done.stderr
