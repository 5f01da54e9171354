"""NAME_self_test() of a streaming library."""

import ctypes
import re
from pathlib import Path

import pytest

from octavo.codegen.c.native import load_library
from octavo.codegen.stream import generate_library
from octavo.pipeline.description import load_description
from support import band, bench
from support.self_tests import on_chip, with_table_reversed

STORED = Path(__file__).parents[2] / "stored" / "v1"
BORROWING = "m_self_test_in(&state, &result)"
OWN = "static m_state state; static m_result result;"


def here(files):
    return ctypes.CFUNCTYPE(ctypes.c_int16)(("m_self_test", load_library(files)))()


@pytest.mark.parametrize("system", ["endoworm", "smartband", "bowel", "epilepsy", "urine"])
def test_each_system_passes_on_a_signal_that_it_judges(system):
    files = generate_library(load_description(STORED / system / "model.json"), "m")
    assert "self_test_signal" in files["m.c"]
    assert here(files) == 0


def test_a_wrong_model_and_a_wrong_feature_are_told_apart():
    files = generate_library(bench.shake_detector(), "m")
    assert here(with_table_reversed(files, "m_motion.c", "terms")) == 1
    assert "values[1] = " in files["m.c"]
    assert here(files | {"m.c": files["m.c"].replace("values[1] = ", "values[1] = 1.01f * ")}) == 2


def test_another_sensors_settings_do_not_upset_it():
    files = generate_library(bench.shake_detector(), "m")
    assert here(files | {"m.c": "#define M_X_GAIN 0.25\n" + files["m.c"]}) == 0


@pytest.mark.parametrize("board", ["mega2560", "pic18f4550"])
def test_a_recurrent_net_passes_on_the_chip_and_fails_with_corrupted_weights(board):
    files = generate_library(band.random_band("gru"), "m")
    weights = re.search(r"(weights\w*)\[\d+\] OCTAVO_", files["m.c"])[1]
    assert on_chip(files, BORROWING, board, OWN) == 0
    assert on_chip(with_table_reversed(files, "m.c", weights), BORROWING, board, OWN) == 2


def test_it_does_not_overflow_an_unos_stack():
    files = generate_library(bench.leak_detector(), "m")
    both = f"({BORROWING} | m_self_test() | (state.index != 0))"
    assert on_chip(files, both, "uno", OWN) == 0
