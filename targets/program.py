"""A linked program, and the ways in which making one fails."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from intelhex import IntelHex

from octavo.common.running import ToolError, run_tool

# Compilers and linkers exit with the same status for every fault, and say which only in words.
OVERFLOW = re.compile(
    r"overflowed by|will not fit|not within region|no target memory available|too large"
    r"|size of array .* is|relocation truncated|greater than maximum allowed",
    re.IGNORECASE,
)


class CompileError(ToolError):
    """The compiler or linker refused the code."""


class DoesNotFit(CompileError):
    """The program needs more flash or RAM than the chip has."""


@dataclass(frozen=True)
class Image:
    flash: bytes
    flash_used: int
    ram_used: int
    set_up: tuple[str, ...] = ()
    """Commands that tell the simulator's driver about this program."""
    interrupt_vectors: tuple[int, ...] = ()
    ram_partition: tuple[int, int] | None = None
    """Room for static variables and for the stack, where the linker divides RAM in advance."""
    unplaced_ram: int = 0
    """The largest variable that lies beyond the chip's RAM, in a link as if it had more."""


def compile_error(message: str, output: str) -> CompileError:
    """The error of the right type for what a compiler or linker printed."""
    if OVERFLOW.search(output):
        return DoesNotFit("the program does not fit the chip:", output)
    return CompileError(message, output)


def run_compiler(folder: Path, *command: str | Path) -> str:
    return run_tool(*command, folder=folder, error=compile_error)


def compile_with_gcc(
    gcc: Path, folder: Path, sources: Sequence[str], flags: list[str]
) -> list[str]:
    """Returns the object files."""
    for name in sources:
        language = ["-std=c99"] if name.endswith(".c") else ["-std=gnu++11", "-fno-exceptions"]
        run_compiler(folder, gcc, *flags, *language, "-I.", "-c", name, "-o", f"{name}.o")
    return [f"{name}.o" for name in sources]


def flash_bytes(memory: IntelHex, size: int) -> bytes:
    flash = bytearray(b"\xff" * size)
    for start, end in memory.segments():
        if end <= size:
            flash[start:end] = memory.gets(start, end - start)
    return bytes(flash)
