"""Each multiply kernel, in assembly and as its portable twin, against NumPy on both chips."""

import numpy as np
import pytest

from octavo.codegen.c.kernels import kernel_files
from octavo.codegen.c.tables import far_table, table
from octavo.host.measure import run_program

LENGTH = 255
PROGRAM = """
%(defines)s
#include "octavo_distance8.h"
#include "octavo_dot8.h"
#include "octavo_long_dot.h"
#include "octavo_mul16.h"
#include "simulator.h"
%(tables)s
static struct { uint8_t row, n; uint16_t start; uint16_t x[%(length)d]; } in;
static int32_t out[4];
int main(void) {
    while (sim_has_input()) {
        sim_read(&in, sizeof in);
        const OCTAVO_RAM uint16_t *x = (const OCTAVO_RAM uint16_t *)in.x;
        out[0] = octavo_mul16((int16_t)in.start, (int16_t)in.x[0]);
        out[1] = octavo_dot8(bytes_row(in.row), (const OCTAVO_RAM int16_t *)x, in.n);
        out[2] = octavo_long_dot(words_row(in.row), x, in.n);
        out[3] = octavo_distance8(bytes_row(in.row), (const OCTAVO_RAM uint8_t *)x, in.n, in.start);
        sim_write(out, sizeof out);
    }
    sim_exit();
    return 0;
}
"""


def expected(narrow, wide, n, start, x, fine):
    signed = x.view(np.int16).astype(int)
    q, weights = x[:n].astype(int), wide[2 : 2 + n].astype(int)
    lowest = (weights & 255) * (q & 255)
    terms = (weights * q - lowest) // 256 + fine * (lowest // 256)
    gaps = narrow.view(np.uint8)[:n].astype(int) - x.view(np.uint8)[:n]
    return [
        int(np.uint16(start).view(np.int16)) * signed[0],
        narrow[:n].astype(int) @ signed[:n],
        wide[:2].view(np.int32)[0] + terms.sum(),
        min(start + gaps @ gaps, 65535),
    ]


@pytest.mark.parametrize("board", ["mega2560", "pic18f4550"])
@pytest.mark.parametrize("fine", [False, True])
@pytest.mark.parametrize("portable", [False, True])
def test_kernels_equal_numpy(board, fine, portable):
    random = np.random.default_rng(0)
    narrow = random.integers(-128, 128, (4, LENGTH)).astype(np.int8)
    wide = random.integers(-32768, 32768, (4, LENGTH + 2)).astype(np.int16)
    narrow[1:], wide[1:] = [[-128], [127], [-1]], [[-32768], [32767], [-1]]
    cases = [
        (row, n, int(random.integers(65536)), random.integers(0, 65536, LENGTH).astype(np.uint16))
        for row in (0, 0, 3)
        for n in (1, 2, 3, 4, 7, 80, 81, 161)
    ]
    cases += [
        (row, LENGTH, extreme, np.full(LENGTH, extreme, np.uint16))
        for row in (1, 2, 3)
        for extreme in (0, 0x7FFF, 0x8000, 0xFFFF)
    ]
    near = np.resize(narrow[0].view(np.uint8) ^ 5, 2 * LENGTH).view(np.uint16)
    cases += [(0, n, 9, near) for n in (1, 2, 5, LENGTH)]
    source = PROGRAM % {
        "defines": "#define OCTAVO_FULL_PRODUCT\n" * fine + "#define OCTAVO_PORTABLE\n" * portable,
        "tables": far_table("bytes", "int8_t", narrow) + "\n" + far_table("words", "int16_t", wide),
        "length": LENGTH,
    }
    headers = ("octavo_distance8.h", "octavo_dot8.h", "octavo_long_dot.h", "octavo_mul16.h")
    stdin = b"".join(
        bytes([row, n]) + start.to_bytes(2, "little") + x.tobytes() for row, n, start, x in cases
    )
    run = run_program({"main.c": source, **kernel_files(*headers)}, stdin=stdin, board=board)
    wanted = [expected(narrow[row], wide[row], n, start, x, fine) for row, n, start, x in cases]
    got = np.frombuffer(run.output, "<i4").reshape(-1, 4)
    np.testing.assert_array_equal(got, np.array(wanted).astype(np.int32))


LAYER_PROGRAM = """
%(defines)s
#include "octavo_layer.h"
#include "octavo_quantise_row.h"
#include "simulator.h"
%(tables)s
static float x[3];
static struct { uint16_t fits[2], q[3], relus[2][4]; int32_t sums[2][4]; } out;
int main(void) {
    OCTAVO_RAM uint16_t *q = (OCTAVO_RAM uint16_t *)out.q;
    while (sim_has_input()) {
        sim_read(x, sizeof x);
        out.fits[0] = octavo_quantise_row(x, pairs, q, 3);
        for (uint8_t sparse = 0; sparse < 2; sparse++) {
            const octavo_far rows = layer_row(0);
            OCTAVO_RAM void *relus = (OCTAVO_RAM void *)out.relus[sparse];
            out.fits[1] = octavo_layer(rows, q, 3, 4, sparse, 1, relus);
            octavo_layer(rows, q, 3, 4, sparse, 0, (OCTAVO_RAM void *)out.sums[sparse]);
        }
        sim_write(&out, sizeof out);
    }
    sim_exit();
    return 0;
}
"""


@pytest.mark.parametrize("board", ["mega2560", "pic18f4550"])
@pytest.mark.parametrize("portable", [False, True])
def test_scaling_and_whole_layers_equal_numpy(board, portable):
    random = np.random.default_rng(0)
    tops, zeros = np.array([130, 127, 133]), np.array([128, 0, 255])
    layer = random.integers(-32768, 32768, (4, 5)).astype(np.int16)
    layer[:, 1] = [0, 200, -50, 100]
    x = random.choice([-1, 1, 1], (150, 3)) * 2 ** random.uniform(-16, 3, (150, 3))
    x[::3, 1], x[:4, 0] = 0, [np.nan, np.inf, -0.0, 1e-42]
    x = x.astype(np.float32)
    source = LAYER_PROGRAM % {
        "defines": "#define OCTAVO_PORTABLE\n" * portable,
        "tables": table("pairs", "uint8_t", np.c_[tops, zeros])
        + far_table("layer", "int16_t", layer),
    }
    files = {"main.c": source, **kernel_files("octavo_layer.h", "octavo_quantise_row.h")}
    output = run_program(files, stdin=x.tobytes(), board=board).output
    fields = [("fits", "<u2", 2), ("q", "<u2", 3), ("relus", "<u2", (2, 4))]
    got = np.frombuffer(output, [*fields, ("sums", "<i4", (2, 4))])

    size = np.floor(np.abs(x.astype(float)) * 2.0 ** (142 - tops))
    q = 256 * zeros + np.where(np.signbit(x), -1 - size, size)
    fits = ((q >= 0) & (q < 65536)).all(axis=1)
    assert 40 < fits.sum() < 140
    np.testing.assert_array_equal(got["fits"][:, 0], fits)
    np.testing.assert_array_equal(got["q"][fits], q[fits])
    for one in got:
        x16 = one["q"].copy()
        sums = np.array(
            [expected(row[2:].view(np.int8), row, 3, 0, x16, False)[2] for row in layer]
        )
        np.testing.assert_array_equal(one["sums"], [sums] * 2)
        np.testing.assert_array_equal(one["relus"], [np.clip(sums >> 8, 0, 65535)] * 2)
        assert one["fits"][1] == (sums < 2**24).all()


DISTANCE_PROGRAM = """
%(defines)s
#include "octavo_distance16.h"
#include "simulator.h"
%(tables)s
int main(void) {
    uint16_t q[3];
    while (sim_has_input()) {
        sim_read(q, sizeof q);
        const uint32_t distance = octavo_distance16(point_row(0), q, 3);
        sim_write(&distance, sizeof distance);
    }
    sim_exit();
    return 0;
}
"""


@pytest.mark.parametrize("defines", ["", "#define OCTAVO_NEAR", "#define OCTAVO_PORTABLE"])
def test_fine_distances_equal_numpy(defines):
    point = np.array([0, 65535, 30001])
    q = np.vstack([point, point[::-1], np.random.default_rng(0).integers(0, 65536, (400, 3))])
    tables = far_table("point", "uint8_t", [np.r_[np.divmod(point, 256)]])
    files = {"main.c": DISTANCE_PROGRAM % {"defines": defines, "tables": tables}}
    run = run_program(files | kernel_files("octavo_distance16.h"), q.astype("<u2").tobytes())
    wanted = np.square(q - point).sum(axis=1).clip(max=2**32 - 1)
    np.testing.assert_array_equal(np.frombuffer(run.output, "<u4"), wanted)


DOT24_PROGRAM = """
%(defines)s
#include "octavo_dot24.h"
#include "simulator.h"
%(tables)s
static struct { int32_t values[9]; uint8_t n, stride; } in;
int main(void) {
    while (sim_has_input()) {
        sim_read(&in, 38);
        int32_t out = octavo_dot24(layer_row(0), fractions_row(0), in.stride,
                                   (OCTAVO_RAM int32_t *)in.values, in.n);
        sim_write(&out, sizeof out);
    }
    sim_exit();
    return 0;
}
"""


@pytest.mark.parametrize(
    ("board", "defines"),
    [
        ("mega2560", ""),
        ("mega2560", "#define OCTAVO_NEAR"),
        ("mega2560", "#define OCTAVO_PORTABLE"),
        ("pic18f4550", ""),
    ],
)
def test_24_bit_products_equal_numpy(board, defines):
    random = np.random.default_rng(0)
    weights = np.r_[-32768, 32767, -1, 255, random.integers(-32768, 32768, 5)]
    fractions = np.r_[-128, 127, random.integers(-128, 128, 34)]
    values = random.integers(-(2**23), 2**23, (60, 9)) >> random.integers(0, 24, (60, 1))
    values *= random.random(values.shape) < 0.8
    values[:3] = [[-(2**23)], [2**23 - 1], [-1]]
    cases = [(row, 9 - at % 9, at % 5) for at, row in enumerate(values)]
    tables = far_table("layer", "int16_t", [np.r_[7, 7, weights]])
    tables += far_table("fractions", "int8_t", [fractions])
    files = {"main.c": DOT24_PROGRAM % {"defines": defines, "tables": tables}}
    stdin = b"".join(row.astype("<i4").tobytes() + bytes([n, stride]) for row, n, stride in cases)
    output = run_program(files | kernel_files("octavo_dot24.h"), stdin, board).output
    for (row, n, stride), got in zip(cases, np.frombuffer(output, "<i4"), strict=True):
        after = fractions[stride * np.arange(9)]
        kept = weights * (row >> 8) + (weights >> 8) * (row & 255)
        kept += ((weights & 255) * (row & 255) >> 8) + (after * (row >> 8) >> 8)
        assert got == kept[:n].sum() + 128 >> 8
        assert abs(got - ((weights + after / 256) * row)[:n].sum() / 65536) <= 0.5 + 0.01 * n


FLOAT_DOT = """
#include "octavo_float_dot.h"
#include "simulator.h"
%s
static float x[6];
int main(void) {
    while (sim_has_input()) {
        int32_t out[2] = {-1000, 0};
        sim_read(x, sizeof x);
        out[1] = octavo_float_dot(x, weights, 6, (OCTAVO_RAM int32_t *)out);
        sim_write(out, sizeof out);
    }
    sim_exit();
    return 0;
}
"""


def test_floats_are_weighed_alike_on_each_chip_and_within_the_bound():
    random = np.random.default_rng(0)
    tops = np.array([24, 230, 127, 130, 120, 127])
    weights = np.r_[2**23 - 1, 1, 0, 1 - 2**23, random.integers(-(2**23), 2**23, 2)]
    words = (tops << 24 | (weights < 0) << 23 | np.abs(weights)).astype(">u4").view(np.uint8)
    exponents = tops - 127.0 + random.integers(-26, 4, (80, 6)) + random.integers(0, 18, (80, 1))
    rows = np.float32(random.uniform(-2, 2, exponents.shape) * 2**exponents)
    rows[:7] = np.diag([1e-40, np.inf, np.nan, 1e30, -0.0, 0, 0])[:, :6]
    rows[7] = np.nextafter(np.float32(2 ** (tops - 126.0)), np.float32(0))
    source = FLOAT_DOT % table("weights", "uint8_t", words)
    files = {"main.c": source, **kernel_files("octavo_float_dot.h")}
    avr, pic = (
        np.frombuffer(run_program(files, rows.tobytes(), board).output, "<i4").reshape(-1, 2)
        for board in ("mega2560", "pic18f4550")
    )
    taken = avr[:, 1] <= 24
    assert np.flatnonzero(~taken).tolist() == np.flatnonzero(pic[:, 1] > 24).tolist() == [1, 2, 3]
    np.testing.assert_array_equal(avr[taken], pic[taken])
    sums, shifts = avr[taken].T
    exact = (rows[taken] @ (weights * 2 ** (126.0 - tops)) - 1000) / 2.0**shifts
    assert np.abs(sums - exact).max() <= 2.5 * 6


DISTANCE24 = """
%s
#include "octavo_gaussian24.h"
#include "simulator.h"
%s
static int32_t place[3];
int main(void) {
    while (sim_has_input()) {
        sim_read(place, sizeof place);
        uint32_t out = octavo_distance24(point_row(0), point_row(0) + 6, 2,
                                         (OCTAVO_RAM int32_t *)place, 3);
        sim_write(&out, sizeof out);
    }
    sim_exit();
    return 0;
}
"""


@pytest.mark.parametrize(
    ("board", "defines"),
    [("mega2560", ""), ("mega2560", "#define OCTAVO_NEAR"), ("pic18f4550", "")],
)
def test_24_bit_distances_on_the_grid_and_off_it(board, defines):
    random = np.random.default_rng(0)
    stored, fractions = np.array([0, 65535, 30001]), np.array([-128, 5, 127, 5, -1])
    gaps = random.integers(-(2**25), 2**25, (200, 3)) >> random.choice([0, 1, 2, 9], (200, 3))
    gaps[:6] = np.outer([2**24 - 1, 2**24, -(2**24), 5 * 2**22, 2**30, -(2**30)], [0, 0, 1])
    places = gaps + 256 * stored + fractions[::2] + 128
    point = far_table("point", "uint8_t", [np.r_[stored >> 8, stored & 255, fractions % 256]])
    files = {"main.c": DISTANCE24 % (defines, point), **kernel_files("octavo_gaussian24.h")}
    got = np.frombuffer(run_program(files, places.astype("<i4").tobytes(), board).output, "<u4")
    halves = (gaps.astype(float) ** 2).sum(axis=1) / 2**17
    short = halves - got
    assert ((short >= 0) & (short <= 5) | (got == 2**32 - 1) & (halves >= 3 * 2**30)).all()
