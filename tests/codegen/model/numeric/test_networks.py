"""Networks over a window against their C."""

import ctypes
import itertools
import re
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from octavo.codegen import compile_model
from octavo.codegen.c.kernels import kernel_files
from octavo.codegen.c.native import load_library
from octavo.codegen.c.tables import far_table, table
from octavo.codegen.model.emitter import Job
from octavo.codegen.model.numeric.forms.network import lower_network
from octavo.codegen.model.numeric.network.bound import influence
from octavo.codegen.model.numeric.network.lipschitz import lipschitz
from octavo.codegen.model.numeric.network.scaling import TANH_STEPS
from octavo.codegen.model.numeric.network.stages import Stages
from octavo.codegen.model.numeric.ops.convolution import LAYER24_START, TANH_ERROR, TANH_TABLE
from octavo.common.errors import OctavoError
from octavo.host.measure import measure, run_program
from octavo.models.forms.network import ChannelAffine, Flatten, Rectifier
from octavo.models.inputs import Inputs
from octavo.models.model import Model
from support import networks
from support.differential import assert_agrees, boundary_rows
from support.networks import Builder
from support.self_tests import with_table_reversed

NETS = [networks.plain, networks.residual, networks.squashed, networks.rearranged]
# Runs one integer pass by itself, and gives its scores and then the 16-bit pass's error bound.
PROBE = """
int16_t probe(const {T} *x, int32_t *results, int shift) {{
    return shift < 0 ? network16(x, results, results + 1) : network32(x, results, (uint8_t)shift);
}}
"""
DOT32 = """{defines}
#include "octavo_dot32.h"
#include "simulator.h"
{tables}
static struct {{ int32_t values[{n}]; uint8_t shift, left_shift; }} in;
static octavo_wide sum;
int main(void) {{
    while (sim_has_input()) {{
        sim_read(&in, 4 * {n} + 2);
        octavo_wide_load(&sum, bias_row(0), in.shift);
        octavo_dot32(&sum, in.values, {n}, layer_row(0), rest_row(0) + 1, 4);
        int32_t total = octavo_wide_total(&sum, in.left_shift);
        sim_write(&sum, sizeof sum);
        sim_write(&total, sizeof total);
    }}
    sim_exit();
    return 0;
}}
"""
LAYER24 = """{defines}
#include "octavo_layer24.h"
#include "simulator.h"
{table}
static uint16_t values[2 * {n}];
static int32_t sums[{count}];
int main(void) {{
    while (sim_has_input()) {{
        sim_read(values, sizeof values);
        octavo_layer24(layer_row(0), values, {n}, {count}, sums);
        sim_write(sums, sizeof sums);
    }}
    sim_exit();
    return 0;
}}
"""


def classifier(net, classes=3):
    X = net.rows()
    return net.model(classes, X), X


def counts(X):
    return (X * 300).round()


@pytest.mark.parametrize("seed", range(12))
def test_a_made_up_net_agrees(seed):
    net = networks.made_up(seed)
    inputs = "int16" if seed % 5 == 4 else "float32"
    X = counts(net.rows()) if inputs == "int16" else net.rows()
    options = {"examples": seed != 3, "optimise": "size" if seed == 6 else "speed"}
    assert_agrees(net.model([3, None, 2, 5][seed % 4], X), X, inputs=inputs, **options)


@pytest.mark.parametrize(
    ("make", "classes", "board"),
    [
        (networks.plain, 3, "mega2560"),
        (networks.residual, 2, "mega2560"),
        (networks.rearranged, 3, "mega2560"),
        (networks.squashed, None, "mega2560"),
        (networks.plain, 3, "pic18f4550"),
        (networks.residual, 3, "cortex-m0"),
    ],
)
def test_every_pass_agrees_on_a_chip(make, classes, board):
    model, X = classifier(make(), classes)
    rows = np.vstack(
        [X[:4], boundary_rows(model, X, pairs=1), 20 * X[:1], 300 * X[:1], 1e6 * X[:1]]
    )
    assert_agrees(model, X, rows, board)


def test_three_layers_on_3_by_64_samples_fit_an_uno():
    net = Builder(64, 3).affine()
    for outputs, taps in ((8, 5), (12, 3)):
        net.convolution(outputs, taps, padding=(taps // 2,) * 2).then(Rectifier()).pooling("max", 2)
    model, X = classifier(net.convolution(16, 3).then(Rectifier()).pooling("average"), 7)
    rows = np.float32([X[0], 20 * X[1], 1e6 * X[2]])
    run = measure(compile_model(model, X).files, "model_predict", rows, "uno")
    assert run.returned.tolist() == model.predict(rows).tolist()
    assert run.cycles[2] > 2 * run.cycles[1] > 4 * run.cycles[0], "each row takes another pass"
    assert run.ram + run.stack + rows[0].nbytes < 1800


@pytest.mark.parametrize(
    ("net", "inputs"),
    [*((make(), "float32") for make in NETS), (networks.plain(), "int16")],
    ids=["plain", "residual", "squashed", "rearranged", "int16"],
)
def test_each_integer_pass_keeps_within_its_bound(net, inputs):
    X = counts(net.rows(300)) if inputs == "int16" else net.rows(300)
    model = net.model(None, X)
    assert_within_bounds(model, X, inputs)


def assert_within_bounds(model, X, inputs):
    job = Job(model, "model", inputs, X)
    pass16 = lower_network(job, model.form).passes[0]
    gain = pass16.ops[0].scaled[-1].gain[0]
    files = compile_model(model, X, inputs=inputs).files
    source = files["model.c"] + PROBE.format(T=job.input_type)
    probe = load_library(files | {"model.c": source}).probe
    centre = X.mean()
    for shift, growth in ((-1, 1), (0, 1), (0, 0.01), (4, 10), (8, 10)):
        rows, shares = (centre + growth * (X - centre)).astype(inputs), []
        for row, score in zip(rows, model.scores(rows)[:, 0], strict=True):
            results = (ctypes.c_int32 * 2)(0, pass16.refinement.bound)
            if probe(row.ctypes, results, shift) & 1:
                shares.append(abs(results[0] - gain * score / 2 ** max(shift, 0)) / results[1])
        assert len(shares) > len(rows) / 2
        assert 0.002 < max(shares) <= 1


@pytest.fixture(scope="module")
def close_classes():
    """Its margins are small beside the error bound, so it takes every means to lower that."""
    net = Builder(24, 1).convolution(4, 5, padding=(2, 2)).then(Rectifier()).pooling("max", 2)
    net.convolution(8, 3).then(Rectifier()).convolution(8, 3).then(Rectifier()).pooling("average")
    X = net.rows(200) / 50
    X[::8] *= 50
    return net.model(5, X[1::8]), X


def test_each_margin_keeps_within_its_share_of_the_bound(close_classes):
    model, X = close_classes
    pass16 = lower_network(Job(model, "model", "float32", X), model.form).passes[0]
    run, decide = pass16.ops[0], pass16.decide
    assert run.starts_in_24_bits
    assert run.row_bound.is_squared
    assert decide.cuts[~np.eye(5, dtype=bool)].max() > 25
    files = compile_model(model, X).files
    source = PROBE.format(T="float").replace("results + 1", "results + 5")
    probe = load_library(files | {"model.c": files["model.c"] + source}).probe
    for shift in (-1, 0):
        rows, shares = np.float32(X), []
        for row, scores in zip(rows, model.scores(rows), strict=True):
            results = (ctypes.c_int32 * 6)(*[0] * 5, pass16.refinement.bound)
            if probe(row.ctypes, results, shift) & 1:
                sums = np.roll(results[:5], int(decide.skips_first))
                errors = sums - run.scaled[-1].gain[0] * scores
                shares.append((errors - errors[:, None]) / (results[5] * (1 - decide.cuts / 256)))
        assert len(shares) > len(rows) / 2
        assert 0.002 < np.max(shares) <= 1


@pytest.mark.parametrize("board", [None, "uno", "pic18f4550"])
def test_close_classes_agree(close_classes, board):
    model, X = close_classes
    rows = np.vstack([X[:3], boundary_rows(model, X, pairs=1), 20 * X[:1]]) if board else None
    assert_agrees(model, X, rows, board)


@pytest.mark.parametrize(("slope", "pooling"), [(0, "max"), (0.3, "max"), (0.3, "average")])
def test_the_lipschitz_bound_is_near_the_worst_of_all_activation_patterns(slope, pooling):
    net = Builder(5, 1).convolution(2, 1).then(Rectifier()).convolution(3, 2)
    net.then(Rectifier(slope=slope)).pooling(pooling, 2).then(Flatten(channels_first=False))
    graph, contrasts = Stages(net.convolution(2).network, np.zeros(1)), np.array([[1.0, -1]])
    _, hidden, last = graph.stages
    usual = np.r_[1, 2, 0.1, 0.2, 0.1, 0.01, 0.01]
    slopes = influence(graph.input, graph.stages, contrasts)
    bound = lipschitz(graph.stages, contrasts, slopes, usual).total(usual)[0]
    outputs = (contrasts @ last.weights.reshape(2, -1)).reshape(2, 1, 3)
    patterns = np.reshape(list(itertools.product([0, 1], repeat=12)), (-1, 2, 2, 3))
    if pooling == "max":
        patterns = patterns[(patterns.sum(axis=2) <= 1).all(axis=(1, 2))]
    else:
        patterns = np.maximum(patterns, slope) / 2
    matrix = (hidden.sums([np.eye(10).reshape(10, 5, 2)]) - hidden.bias).reshape(10, 12)
    worst = (np.abs((patterns * outputs).reshape(-1, 12) @ matrix.T) @ np.tile(usual[:2], 5)).max()
    worst += np.abs(outputs).sum(axis=(0, 1)) @ usual[2:5] + usual[5:].sum()
    assert worst <= bound < 1.5 * worst


@pytest.mark.parametrize(
    ("macro", "n", "board"),
    [
        ("NOTHING", 63, "mega2560"),
        ("NOTHING", 2, "uno"),
        ("NOTHING", 63, "pic18f4550"),
        ("OCTAVO_PORTABLE", 63, "mega2560"),
    ],
)
def test_24_bit_layers_give_the_same_bits_in_assembly_and_in_c(macro, n, board):
    random, bias = np.random.default_rng(0), -123_456_789
    weights, values = random.integers(-(2**23), 2**23, (6, n)), random.integers(0, 2**24, (9, n))
    weights[:3], values[:3] = [[-(2**23)], [2**23 - 1], [-1]], [[0], [255], [2**24 - 1]]
    triples = weights.astype("<i4")[..., None].view(np.uint8)[..., :3].reshape(6, -1)
    rows = np.c_[np.full((6, 1), bias, "<i4").view(np.uint8), triples]
    tables = far_table("layer", "uint8_t", rows)
    files = {"main.c": LAYER24.format(defines=f"#define {macro}", table=tables, n=n, count=6)}
    stdin = np.stack([values >> 8, values & 255 | 0x8000], axis=2).astype("<u2").tobytes()
    output = run_program(files | kernel_files("octavo_layer24.h"), stdin, board).output
    dropped = (values & 255) @ (weights & 65535).T + (values & 0xFF00) @ (weights & 255).T
    expected = bias + (values @ weights.T - dropped >> 24) + LAYER24_START // 256
    assert_array_equal(np.frombuffer(output, "<i4"), expected.ravel().astype("<i4"))


def on_raw_readings(classes, spread, offset):
    """A net with its normalisation folded into the first convolution, as exporters leave it."""
    net = Builder(16, 2).convolution(6, 3).then(Rectifier()).pooling("max", 2)
    model, X = classifier(net.convolution(4, 3).then(Rectifier()).pooling("average"), classes)
    first, *rest = model.form.layers
    weights = first.weights / spread
    first = first.replace(weights=weights, bias=first.bias - offset * weights.sum(axis=(1, 2)))
    form = model.form.replace(layers=[first, *rest])
    return model.replace(form=form), np.float32(offset + spread * X).astype(float)


@pytest.mark.parametrize(("spread", "offset"), [(5, 101_325), (300, 20_000)])
def test_each_integer_pass_keeps_within_its_bound_far_from_zero(spread, offset):
    model, X = on_raw_readings(None, spread, offset)
    assert_within_bounds(model, X, "float32")
    assert_agrees(model, X)


@pytest.mark.parametrize(
    ("classes", "spread", "offset"), [(None, 5, 101_325), (None, 0.001, 0), (3, 100, 512)]
)
def test_raw_readings_need_no_soft_float_even_without_examples(classes, spread, offset):
    model, X = on_raw_readings(classes, spread, offset)
    assert_needs_no_soft_float(assert_agrees(model, X, examples=False), X)


def test_a_small_value_beside_a_large_one_needs_no_soft_float():
    net = Builder(8, 2).convolution(3, 3).then(Rectifier()).pooling("average").convolution(2)
    net.then(ChannelAffine(scale=[5000, 0.001], shift=[0, 0]))
    model, X = Model(n_features=16, form=net.network), net.rows()
    assert_needs_no_soft_float(assert_agrees(model, X), X)


def assert_needs_no_soft_float(compiled, X):
    start = r"(uint8_t network_softfloat\(.*\{)"
    source = re.sub(start, r"\1 return 0;", compiled.files["model.c"])
    without = replace(compiled, files=compiled.files | {"model.c": source})
    assert not np.array_equal(without.run(1e20 * X), compiled.run(1e20 * X))
    assert_array_equal(without.run(X), compiled.run(X))
    if compiled.model.classes:
        assert_array_equal(without.predict_proba(X), compiled.predict_proba(X))


@pytest.mark.parametrize("macro", ["NOTHING", "OCTAVO_NEAR", "OCTAVO_PORTABLE"])
def test_40_bit_weights_give_the_same_bits_in_assembly_and_in_c(macro):
    random, n, bias = np.random.default_rng(0), 70, -123_456_789_012_345
    # Runs of these weights carry, or borrow, at every product.
    weights = np.r_[-32768, 32767, random.integers(-32768, 32768, 4), [-1] * 32, [255] * 32]
    rest = np.r_[-(2**23), 2**23 - 1, random.integers(-(2**23), 2**23, 4), [-1] * 64]
    values = random.integers(-(2**30), 2**30, (60, n)) >> random.integers(0, 31, (60, 1))
    values *= random.random(values.shape) < 0.8
    values[:4] = [[-(2**30)], [2**30 - 1], [-1], [-(2**24) + 0x7F7F7F]]
    shifts, left_shifts = np.arange(60) % 16, np.arange(60) % 23
    tables = far_table("layer", "int16_t", [np.r_[7, 7, weights]])
    tables += far_table("rest", "uint8_t", [(rest << 8).astype("<i4").view(np.uint8)])
    tables += far_table("bias", "int32_t", [np.array([bias], "<i8").view("<i4")])
    files = {"main.c": DOT32.format(defines=f"#define {macro}", tables=tables, n=n)}
    stdin = np.c_[values.astype("<i4").view(np.uint8), np.uint8([shifts, left_shifts]).T].tobytes()
    output = run_program(files | kernel_files("octavo_dot32.h"), stdin).output
    got = np.frombuffer(output, [("sum", "<i8"), ("total", "<i4")])
    kept = weights * values + (rest >> 8) * (values >> 16)
    kept += (rest >> 16) * (values >> 8 & 255) + (rest & 255) * (values >> 24)
    assert_array_equal(got["sum"], (kept.sum(axis=1) + (bias >> shifts >> 8)) << 8)
    assert_array_equal(got["total"], (got["sum"] >> 32 - left_shifts).clip(-(2**30), 2**30))
    assert np.abs(kept - (weights + rest / 2**24) * values).max() <= 2.6 * 256


def test_the_tanh_keeps_within_its_stated_error():
    source = f"""#include "octavo_tanh24.h"
    {table("points", "int32_t", TANH_TABLE)}
    void each(int32_t *values, int count) {{
        for (int i = 0; i < count; i++) values[i] = octavo_tanh24(values[i], 0, points);
    }}"""
    library = load_library(kernel_files("octavo_tanh24.h") | {"each.c": source})
    values = np.arange(-(2**24) - 999, 2**24 + 999, 37, dtype=np.int32)
    expected = 256 * TANH_STEPS * np.tanh(values / 2**21)
    library.each(values.ctypes, len(values))
    assert np.abs(values - expected).max() <= TANH_ERROR


@pytest.mark.parametrize("exact", [True, False])
def test_a_value_that_is_not_finite_is_refused_even_if_no_layer_reads_it(exact):
    model, X = classifier(Builder(9, 2).convolution(2, 2, stride=4).then(Rectifier()))
    rows = np.where(np.eye(18), np.resize([np.nan, np.inf, -np.inf], 18), X[0])
    assert (compile_model(model, X, exact=exact).run(rows) == -1).all()


def test_inexact_code_has_one_pass_and_clips():
    model, X = classifier(networks.plain())
    compiled = compile_model(model, X, exact=False)
    assert "network32" not in compiled.files["model.c"]
    assert compiled.agreement(X) > 0.95
    assert (compiled.run(1e20 * X) >= 0).all()


def test_a_net_may_give_a_value_for_each_step():
    net = Builder(6, 2).convolution(2, 3).then(Rectifier(slope=0.2))
    model, X = Model(n_features=12, form=net.network), net.rows()
    assert_agrees(model, X)
    assert_agrees(model, X, optimise="size", tolerance=0.05)
    np.testing.assert_allclose(
        compile_model(model, X, exact=False).run(X), model.predict(X), atol=0.01
    )


def test_counts_are_scaled_before_the_padding():
    net = Builder(8, 2, channels_first=False).convolution(3, 3, padding=(1, 1)).then(Rectifier())
    model, X = classifier(net)
    centre, scale = np.tile([512.3, -40], 8), np.tile([1 / 30, 1 / 300], 8)
    inputs = Inputs(columns=np.arange(16)[::-1], centre=centre, scale=scale)
    X = (X / scale + centre).round()[:, ::-1]
    assert_agrees(model.replace(inputs=inputs), X, inputs="int16")
    with pytest.raises(OctavoError, match="scaled alike at every step"):
        compile_model(model.replace(inputs=inputs.replace(centre=np.arange(16.0))), X)


def test_a_chain_of_dense_layers_stays_on_the_dense_passes():
    net = Builder(4, 3).affine().then(Flatten(channels_first=False)).convolution(5)
    compiled = assert_agrees(*classifier(net.then(Rectifier())))
    assert re.search("dense, 12 to 5", compiled.files["model.c"])


@pytest.mark.parametrize("spoilt", [None, "stage1_weights_0", "stage2_residuals_0"])
def test_the_self_test_finds_a_corrupted_table(spoilt):
    files = compile_model(*classifier(networks.plain())).files
    library = load_library(with_table_reversed(files, "model.c", spoilt) if spoilt else files)
    assert bool(ctypes.CFUNCTYPE(ctypes.c_int16)(("model_self_test", library))()) == bool(spoilt)


def test_a_net_too_large_for_any_chip_is_refused():
    net = Builder(5000, 1).convolution(1, 3, stride=2).pooling("max")
    with pytest.raises(OctavoError, match="5,000 steps; the most is 4,096"):
        compile_model(Model(n_features=5000, form=net.network))
    net = Builder(600, 1).convolution(8, 1).then(Rectifier()).convolution(1, 2, dilation=500)
    with pytest.raises(OctavoError, match="bytes of RAM"):
        compile_model(Model(n_features=600, form=net.pooling("max").network))
