"""The recurrent nets' kernels, in assembly and as portable twins, on both chips."""

import numpy as np
import pytest

from octavo.codegen.c.kernels import kernel_files
from octavo.codegen.c.tables import far_table
from octavo.host.measure import run_program

WIDTH = 78
PROGRAM = """
%(defines)s
#include "octavo_gate.h"
#include "octavo_gate_sums.h"
#include "simulator.h"
%(table)s
static struct { int32_t sum; uint8_t row, inputs; int16_t x[%(width)d]; } in;
static int32_t out[5];
int main(void) {
    while (sim_has_input()) {
        sim_read(&in, sizeof in);
        octavo_gate_sums(weights_row(in.row), (const OCTAVO_RAM int16_t *)in.x, in.inputs,
                         (uint8_t)(%(width)d - in.inputs), (OCTAVO_RAM int32_t *)out);
        out[4] = octavo_half_tanh(in.sum);
        sim_write(out, sizeof out);
    }
    sim_exit();
    return 0;
}
"""


@pytest.mark.parametrize(
    ("board", "portable"), [("mega2560", False), ("mega2560", True), ("pic18f4550", False)]
)
def test_gate_sums_are_exact_and_the_curve_is_tanh(board, portable):
    random = np.random.default_rng(0)
    weights = random.integers(-127, 128, (3, WIDTH, 4))
    weights[1:] = [[[-127, 127, -1, 1]], [[127, 0, -127, -1]]]
    cases = np.zeros(48, [("sum", "<i4"), ("row", "u1"), ("inputs", "u1"), ("x", "<i2", WIDTH)])
    cases["sum"] = random.normal(0, 3, 48) * 2**20
    cases["sum"][:8] = 0, -1, 2**24 - 1, 2**24, -(2**24), -(2**24) - 1, 2**31 - 1, -(2**31)
    cases["row"], cases["inputs"] = np.arange(48) % 3, random.integers(1, 13, 48)
    cases["x"] = random.integers(-32768, 32768, (48, WIDTH))
    cases["x"][:12] = np.repeat([-32768, 32767, -1, 255], 3)[:, None]
    source = PROGRAM % {
        "defines": "#define OCTAVO_PORTABLE" * portable,
        "table": far_table("weights", "int8_t", weights.reshape(3, -1)),
        "width": WIDTH,
    }
    files = {"main.c": source, **kernel_files("octavo_gate.h", "octavo_gate_sums.h")}
    got = np.frombuffer(run_program(files, cases.tobytes(), board).output, "<i4").reshape(-1, 5)
    values = cases["x"] * np.where(np.arange(WIDTH) < cases["inputs"][:, None], 8, 1)
    assert np.array_equal(got[:, :4], np.einsum("cw,cwg->cg", values, weights[cases["row"]]))
    assert np.abs(got[:, 4] - 16384 * np.tanh(cases["sum"] / 2**21)).max() < 3
