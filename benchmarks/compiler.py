"""Measures Octavo's C beside other tools' on both simulated chips.

With no selection, it rewrites the tables in docs/benchmarks.md.
"""

import argparse
import itertools
import statistics
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from compiler_cases import DATA_SETS, EMBML_CYCLES, EMBML_FLASH, MODELS, Case, fit_case
from compiler_peers import AVR_PEERS, Files, m2cgen_for_sdcc
from compiler_runs import measured

from octavo.codegen import compile_model

PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"
START, END = "<!-- make bench: start -->", "<!-- make bench: end -->"
AVR, PIC = "mega2560", "pic18f4550"
AT_THE_LIMIT = "Tree, int16"  # left out of the means: its ratios say only what wrapper a peer has
RECORDED = "EmbML, recorded"
PIC_ROWS = 20
# A peer's source past these sizes does not fit the chip, and takes many minutes to say so.
MAX_SOURCE_BYTES = {AVR: 1_000_000, PIC: 25_000}
MAX_SUPPORT_VALUES = 20_000  # and a peer spends over 12 bytes of flash on each of these
FLASH_ALLOWANCE = 2048


@dataclass(frozen=True)
class Result:
    tool: str
    cycles: float
    flash: int | None = None
    ram: int = 0
    stack: int = 0
    wrong: int = 0


@dataclass(frozen=True)
class Cell:
    case: Case
    octavo: Result | None
    peers: list[Result]

    @property
    def best(self) -> Result | None:
        right = [peer for peer in self.peers if not peer.wrong]
        return min(right, key=lambda peer: peer.cycles, default=None)

    @property
    def ratio(self) -> float | None:
        return self.best.cycles / self.octavo.cycles if self.best and self.octavo else None

    @property
    def flash_limit(self) -> int | None:
        sizes = [peer.flash for peer in self.peers if peer.flash and not peer.wrong]
        return min(sizes) + FLASH_ALLOWANCE if sizes and self.case.inputs == "float32" else None


def _result(tool: str, files: Files, case: Case, board: str, level: str = "-Os") -> Result | None:
    rows = slice(PIC_ROWS if board == PIC else None)
    function = "model_predict" if tool == "Octavo" else "peer_predict"
    outcome = measured(files, function, case.test[rows], board, level)
    if isinstance(outcome, str):
        _say(f"  {tool} on the {board}: {outcome.splitlines()[0]}")
        return None
    cycles, wrong = float(outcome.cycles.mean()), (outcome.returned != case.expected[rows]).sum()
    return Result(tool, cycles, outcome.flash, outcome.ram, outcome.stack, int(wrong))


def _peer(tool: str, convert: Callable[[Case], Files], case: Case, board: str) -> Result | None:
    if np.size(getattr(case.estimator, "support_vectors_", ())) > MAX_SUPPORT_VALUES:
        _say(f"  {tool} cannot fit the support vectors")
        return None
    try:
        files = convert(case)
    except Exception as error:  # each tool refuses a model in its own way
        _say(f"  {tool} does not convert it: {type(error).__name__}")
        return None
    if sum(map(len, files.values())) > MAX_SOURCE_BYTES[board]:
        _say(f"  {tool}'s source is too large")
        return None
    result = _result(tool, files, case, board)
    if result is None or result.wrong or board == PIC or case.data_set == "digits":
        return result
    faster = _result(tool, files, case, board, "-O2")
    return replace(result, cycles=min(result.cycles, faster.cycles)) if faster else result


def _octavo(case: Case, board: str, examples: bool) -> Result | None:
    compiled = compile_model(case.estimator, case.train if examples else None, inputs=case.inputs)
    return _result("Octavo", compiled.files, case, board)


def run_case(case: Case, with_pic: bool, examples: bool) -> tuple[Cell, Cell | None]:
    peers = [peer for pair in AVR_PEERS.items() if (peer := _peer(*pair, case, AVR))]
    cycles, flash = (
        recorded.get(case.model, [None] * 4)[DATA_SETS.index(case.data_set)]
        for recorded in (EMBML_CYCLES, EMBML_FLASH)
    )
    if cycles:
        peers.append(Result(RECORDED, cycles, flash))
    avr = Cell(case, _octavo(case, AVR, examples), peers)
    peer = _peer("m2cgen", m2cgen_for_sdcc, case, PIC) if with_pic else None
    return avr, Cell(case, _octavo(case, PIC, examples), [peer]) if peer else None


def _row(cell: Cell, with_limit: bool) -> str:
    ours, best = cell.octavo, cell.best
    faster = [peer for peer in cell.peers if not best or peer.cycles < best.cycles]
    peers = [f"{best.cycles:,.0f} {best.tool}" if best else "none"]
    peers += [f"({peer.cycles:,.0f} {peer.tool}, {peer.wrong} wrong)" for peer in faster]
    fields = [
        cell.case.model,
        cell.case.data_set,
        f"{ours.cycles:,.0f}" if ours else "failed",
        " ".join(peers),
        f"{cell.ratio:.1f}" if cell.ratio else "",
        f"{ours.wrong}" if ours else "",
        f"{ours.ram} + {ours.stack}" if ours else "",
        f"{ours.flash:,}" if ours else "",
        *[f"{cell.flash_limit:,}" if cell.flash_limit else ""] * with_limit,
    ]
    return f"| {' | '.join(fields)} |"


def report(title: str, cells: list[Cell], with_limit: bool) -> str:
    compared = [
        (cell.ratio, cell.case) for cell in cells if cell.ratio and cell.case.model != AT_THE_LIMIT
    ]
    if not compared:
        summary = "No peer is right on any of these."
    else:
        weakest = sorted(compared, key=lambda pair: pair[0])[:4]
        summary = (
            f"Over the {len(compared)} cases with a correct peer, Octavo is "
            f"**{statistics.geometric_mean(ratio for ratio, _ in compared):.1f} times** as fast "
            "(geometric mean). The lowest ratios: "
            + "; ".join(f"{case.model} on {case.data_set}, {r:.1f}" for r, case in weakest)
            + "."
        )
    recorded = [cell.case for cell in cells if cell.best and cell.best.tool == RECORDED]
    groups = [
        [ratio for ratio, case in compared if any(case is each for each in recorded) == is_recorded]
        for is_recorded in (True, False)
    ]
    if all(groups):
        means = [statistics.geometric_mean(group) for group in groups]
        summary += (
            f" **{len(groups[0])} of the {len(compared)} cases use recorded EmbML figures.** "
            f"The mean is {means[0]:.1f} over those, and {means[1]:.1f} over the others."
        )
    if with_limit:
        excesses = [
            cell.octavo.flash - cell.flash_limit
            for cell in cells
            if cell.octavo and cell.flash_limit
        ]
        if over := [excess for excess in excesses if excess > 0]:
            summary += (
                f" {len(over)} of {len(excesses)} cases take more flash than the aim, "
                f"by {min(over):,} to {max(over):,} bytes."
            )
        elif excesses:
            summary += f" None of the {len(excesses)} cases with a flash aim misses it."
    headings = (
        "Model | Data | Cycles | Best correct peer | Ratio | Wrong rows | RAM + stack | Flash"
    )
    return "\n".join(
        [
            f"### {title}\n\n{summary}\n",
            f"| {headings} |{' Smallest peer + 2 KB |' * with_limit}",
            f"|---|---|--:|---|{'--:|' * (4 + with_limit)}",
            *(_row(cell, with_limit) for cell in cells),
        ]
    )


def _say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", nargs="+", choices=MODELS, default=list(MODELS), metavar="NAME")
    parser.add_argument("--data", nargs="+", choices=DATA_SETS, default=DATA_SETS)
    parser.add_argument("--no-pic", action="store_true", help="measure the ATmega2560 only")
    parser.add_argument("--no-examples", action="store_true", help="compile without example rows")
    arguments = parser.parse_args()

    avr, pic = [], []
    for model, data_set in itertools.product(arguments.model, arguments.data):
        _say(f"{model} on {data_set}")
        cells = run_case(fit_case(model, data_set), not arguments.no_pic, not arguments.no_examples)
        avr.append(cells[0])
        pic += [cells[1]] if cells[1] else []
    tables = report("ATmega2560", avr, with_limit=True)
    if pic:
        tables += "\n\n" + report("PIC18F4550", pic, with_limit=False)
    print(tables)
    if arguments == parser.parse_args([]):
        page = PAGE.read_text()
        PAGE.write_text(f"{page.split(START)[0]}{START}\n{tables}\n{END}{page.split(END)[1]}")
    return int(any(cell.octavo is None or cell.octavo.wrong for cell in avr + pic))


if __name__ == "__main__":
    sys.exit(main())
