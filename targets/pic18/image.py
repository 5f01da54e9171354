"""Reads a PIC's hex file, with the .map (SDCC) or .xml (XC8) beside it."""

import re
from pathlib import Path
from xml.etree import ElementTree

from intelhex import IntelHex

from octavo.targets.base import Target
from octavo.targets.program import Image, flash_bytes

CONFIG2H = 0x300003
VECTORS = (0x00, 0x08, 0x18)
INTERRUPT_VECTOR = 0x08
REGISTERS = range(0xF60, 0x1000)
PROGRAM_SPACE = 0x200000
# As firmware/platforms/pic18/runtime/layout.lkr divides RAM: static variables, and the stack.
SDCC_RAM_PARTITION = (0x6F0, 0xFF)


def _data_sections(hex_file: Path) -> list[range]:
    link_map = hex_file.with_suffix(".map").read_text("ascii", errors="replace")
    found = re.findall(r"(?m)^ *\S+ +\w+ +0x(\w+) +data +0x(\w+)", link_map)
    return [range(int(start, 16), int(start, 16) + int(size, 16)) for start, size in found]


def _ram(hex_file: Path) -> int:
    if (summary := hex_file.with_suffix(".xml")).is_file():
        return int(ElementTree.parse(summary).findtext(".//memory[@name='data']/used", ""))
    # Sections overlap, as every function's temporaries share the start of RAM.
    used = {address for section in _data_sections(hex_file) for address in section}
    return len(used.difference(REGISTERS))


def read_image(target: Target, hex_file: Path, offset: int) -> Image:
    memory = IntelHex(str(hex_file))
    set_up = []
    if CONFIG2H in memory.todict():
        config = memory[CONFIG2H]
        set_up.append(f"watchdog {1 << (config >> 1 & 15)} {config & 1}")
    elif offset:
        set_up.append("watchdog 256 0")  # The bootloader's choice; about a second is assumed.
    flash = bytearray(flash_bytes(memory, target.flash_bytes))
    for vector in VECTORS if offset else ():
        flash[vector : vector + 4] = _goto(offset + vector)
    used = len(memory[:PROGRAM_SPACE])
    by_sdcc = not hex_file.with_suffix(".xml").is_file()
    if not by_sdcc:
        set_up.append("compiled-stack")
    sections = _data_sections(hex_file) if by_sdcc else []
    return Image(
        bytes(flash),
        used,
        _ram(hex_file),
        tuple(set_up),
        interrupt_vectors=(offset + INTERRUPT_VECTOR,),
        ram_partition=SDCC_RAM_PARTITION if by_sdcc else None,
        unplaced_ram=max((len(at) for at in sections if at.start >= REGISTERS.stop), default=0),
    )


def _goto(address: int) -> bytes:
    """What a bootloader leaves at each vector."""
    word = address // 2
    return bytes([word & 0xFF, 0xEF, word >> 8 & 0xFF, 0xF0])
