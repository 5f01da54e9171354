"""Cycles and memory of the recurrent nets, on the simulated chips.

python benchmarks/recurrent_speed.py

The weights are random: the time hardly depends on them.
"""

import numpy as np

from octavo.cli.display import print_table
from octavo.codegen.c.kernels import kernel_files
from octavo.codegen.c.tables import far_table
from octavo.codegen.model.numeric.ops.recurrent import VALUE_BITS, gate_table
from octavo.codegen.stream import generate_library
from octavo.host.measure import run_program
from octavo.models.forms.recurrent import GATES, Cell, Recurrent, Stream, on_grid, run_streams
from octavo.models.inputs import Inputs
from octavo.models.model import Model
from octavo.pipeline.description import Description
from octavo.systems.smartband.declaration import OTHER, PHASES, SmartBandOptions, describe
from octavo.targets import BOARDS

INPUTS, UNITS, STEPS = 3, 16, 20

MAIN = """#include <string.h>
#include "simulator.h"
{definitions}
int main(void) {{
    {start}
    while (sim_has_input()) {{
        sim_read(given, sizeof given);
        sim_start();
        {step}
        sim_stop();
        {after}
    }}
    sim_exit();
    return 0;
}}
"""
INTEGER_LSTM = """#include "octavo_lstm.h"
{table}
static int16_t given[3], vector[21], cells[16], hidden[16];
static void step(void) {{
    memcpy(vector, given, sizeof given);
    vector[3] = OCTAVO_BIAS_INPUT;
    memcpy(&vector[4], hidden, sizeof hidden);
    octavo_lstm(weights_row(0), vector, 20, cells, hidden, 16);
}}
"""
# The textbook's loops, with the weights in RAM, where they are quickest to read.
FLOAT_LSTM = """#include <math.h>
static float weights[4][16][20] = {weights}, peepholes[3][16] = {peepholes};
static float given[3], cells[16], hidden[16];
static float logistic(float sum) {{
    return 1.0f / (1.0f + expf(-sum));
}}
static void step(void) {{
    float sums[4][16];
    for (int gate = 0; gate < 4; gate++) {{
        for (int unit = 0; unit < 16; unit++) {{
            const float *row = weights[gate][unit];
            float sum = row[3];
            for (int at = 0; at < 3; at++) sum += row[at] * given[at];
            for (int at = 0; at < 16; at++) sum += row[4 + at] * hidden[at];
            sums[gate][unit] = sum;
        }}
    }}
    for (int unit = 0; unit < 16; unit++) {{
        const float admit = logistic(sums[0][unit] + peepholes[0][unit] * cells[unit]);
        const float keep = logistic(sums[1][unit] + peepholes[1][unit] * cells[unit]);
        cells[unit] = keep * cells[unit] + admit * tanhf(sums[2][unit]);
        const float show = logistic(sums[3][unit] + peepholes[2][unit] * cells[unit]);
        hidden[unit] = show * tanhf(cells[unit]);
    }}
}}
"""
LIBRARY = """#include "octavo_model.h"
static int16_t given[6];
static octavo_model_state state;
static octavo_model_result result;
"""


def random_stream(cell: Cell, first_column: int, rng: np.random.Generator) -> Stream:
    gates, phases = GATES[cell], 1 + len(PHASES)
    shapes = {
        "input_weights": (gates, UNITS, INPUTS),
        "weights": (gates, UNITS, UNITS),
        "bias": (gates, UNITS),
        "readout": (phases, UNITS),
        "readout_bias": (phases,),
    } | ({"peepholes": (3, UNITS)} if cell == "lstm" else {})
    arrays = {name: on_grid(name, rng.uniform(-0.5, 0.5, shape)) for name, shape in shapes.items()}
    return Stream(columns=first_column + np.arange(INPUTS), share=0.5, **arrays)


def random_band(cell: Cell, rng: np.random.Generator) -> Description:
    description = describe(SmartBandOptions())
    [task] = description.tasks
    model = Model(
        n_features=2 * INPUTS,
        classes=(OTHER, *PHASES),
        inputs=Inputs.unchanged(2 * INPUTS).replace(scale=np.repeat([0.05, 0.25], INPUTS)),
        form=Recurrent(streams=tuple(random_stream(cell, first, rng) for first in (0, INPUTS))),
    )
    decision = task.decision.replace(rate_hz=description.rate_hz)
    return description.replace(tasks=(task.replace(model=model, decision=decision),))


def one_step(rng: np.random.Generator) -> None:
    def braces(values: np.ndarray) -> str:
        return str(values.tolist()).replace("[", "{").replace("]", "}")

    stream, one = random_stream("lstm", 0, rng), 2**VALUE_BITS
    inputs = rng.integers(-one, one, (STEPS, INPUTS))
    [(expected, _)] = run_streams([stream], inputs / one, [(np.zeros(UNITS), np.zeros(UNITS))])
    rows = np.dstack([stream.input_weights, stream.bias, stream.weights])
    assert stream.peepholes is not None
    plain = FLOAT_LSTM.format(weights=braces(rows), peepholes=braces(stream.peepholes))
    ours = INTEGER_LSTM.format(table=far_table("weights", "int8_t", gate_table(stream)[None]))
    results = {}
    for name, text, dtype, unit in ("plain float", plain, "<f4", 1), ("Octavo", ours, "<i2", one):
        after = "sim_write(hidden, sizeof hidden);"
        main = MAIN.format(definitions=text, start="", step="step();", after=after)
        given = (inputs / one * unit).astype(dtype).tobytes()
        run = run_program(kernel_files("octavo_lstm.h") | {"main.c": main}, given, board="mega2560")
        hidden = np.frombuffer(run.output, dtype).reshape(STEPS, UNITS) / unit
        results[name] = run.cycles.mean(), np.abs(hidden - expected).max()
    slowest = results["plain float"][0]
    print_table(
        ("", "cycles", "speed", "largest error"),
        (
            (name, f"{cycles:,.0f}", f"{slowest / cycles:.1f}x", f"{error:.1e}")
            for name, (cycles, error) in results.items()
        ),
        f"One peephole LSTM step on the ATmega2560: {INPUTS} inputs, {UNITS} units",
    )


def whole_library(rng: np.random.Generator) -> None:
    start, step = "octavo_model_init(&state);", "octavo_model_step(&state, given, 0, &result);"
    main = MAIN.format(definitions=LIBRARY, start=start, step=step, after="")
    counts = rng.integers(-4000, 4000, (STEPS, 2 * INPUTS)).astype("<i2").tobytes()
    rows = []
    for cell in ("lstm", "gru"):
        description = random_band(cell, rng)
        for board in BOARDS.values():
            files = generate_library(description) | {"main.c": main}
            run = run_program(files, counts, board=board.name)
            cycles, memory = run.cycles.max(), (run.ram + run.stack, run.flash)
            load = cycles * description.rate_hz / board.cycles_per_second
            rows.append(
                [cell, board.chip, f"{cycles:,}", f"{load:.1%}", *map("{:,}".format, memory)]
            )
    header = "cell", "chip", "most cycles", "load", "RAM with stack", "flash"
    print_table(header, rows, "Both streams and the events, for one sample at 12.5 Hz")


if __name__ == "__main__":
    one_step(np.random.default_rng(0))
    print()
    whole_library(np.random.default_rng(0))
