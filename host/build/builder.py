"""Builds a firmware image in its own PlatformIO project, and opens one that was built."""

import contextlib
import hashlib
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import ValidationError

from octavo.codegen.board.configure import board_settings
from octavo.codegen.board.settings import Settings
from octavo.common.errors import OctavoError
from octavo.common.output import staged_folder
from octavo.common.schema import Schema, first_problem
from octavo.host.build.overrun import check_real_time
from octavo.host.build.project import CONFIGURATION, project_files, sources_digest
from octavo.host.built import Built
from octavo.host.toolchains.pio import pio_run, products_of
from octavo.pipeline.description import Description, load_description
from octavo.targets import Board, board_named
from octavo.targets.program import DoesNotFit, Image, compile_error

RECORD, MODEL, IMAGE = "build.json", "model.json", "firmware.hex"
LINKER_REPORTS = ("firmware.elf", "firmware.map", "firmware.xml")


class BuildRecord(Schema):
    format: Literal["octavo-build"] = "octavo-build"
    version: Literal[1] = 1
    board: str
    settings: dict[str, Any]
    sources_digest: str
    image_digest: str
    model_digest: str


def build(
    description: Description,
    board: str,
    folder: Path,
    settings: Mapping[str, Any] | None = None,
    *,
    sniffer: bool = False,
    serial_fed: bool = False,
    compiler: str | None = None,
    force: bool = False,
) -> Built:
    """Writes the project and its image, or nothing if the firmware does not fit or keep up."""
    target = board_named(board)
    if sniffer:
        description = description.replace(tasks=(), provenance=None)
    overrides = {**(settings or {}), **({"source": "serial"} if serial_fed else {})}
    chosen = board_settings(description, board, **overrides)
    files = project_files(description, target, chosen, compiler)
    with staged_folder(folder, "build", force) as staged:
        for name, text in {**files, MODEL: description.to_json()}.items():
            (staged / name).parent.mkdir(parents=True, exist_ok=True)
            (staged / name).write_text(text, encoding="utf-8", newline="\n")
        _compile(staged, target, chosen.bootloader_offset)
        check_real_time(_opened(staged, description, target, chosen, staged / IMAGE))
        record = BuildRecord(
            board=board,
            settings=chosen.plain(),
            sources_digest=sources_digest(staged),
            image_digest=_image_digest(staged),
            model_digest=_model_digest(staged),
        )
        (staged / RECORD).write_text(record.model_dump_json(indent=1) + "\n", "utf-8")
    return _opened(folder, description, target, chosen, folder / IMAGE)


def load_built(folder: Path) -> Built:
    """Opens a project. If its sources were edited, the image is first built again from them."""
    if not (folder / RECORD).is_file():
        raise OctavoError(f"{folder} is not a folder written by `octavo build`")
    try:
        record = BuildRecord.model_validate_json((folder / RECORD).read_bytes())
        settings = Settings.model_validate(record.settings)
    except ValidationError as error:
        raise OctavoError(f"{folder / RECORD} is damaged: {first_problem(error)}") from None
    board, image = board_named(record.board), folder / IMAGE
    description = load_description(folder / MODEL)
    if _model_digest(folder) != record.model_digest:
        raise OctavoError(
            f"{folder / MODEL} is not the model that the image was built from; "
            "run `octavo build` again"
        )
    if sources_digest(folder) != record.sources_digest:
        image = folder / ".pio" / "edited" / IMAGE
        with _scratch_copy(folder) as copy:
            pio_run(copy, error=compile_error)
            _keep_products(products_of(copy, board.name), image.parent)
    elif _image_digest(folder) != record.image_digest:
        raise OctavoError(
            f"{image}, or the linker's report beside it, has changed since it was built; "
            "run `octavo build` again"
        )
    return _opened(folder, description, board, settings, image)


def _opened(
    folder: Path, description: Description, board: Board, settings: Settings, image: Path
) -> Built:
    program = board.family.read_image(board, image, settings.bootloader_offset)
    return Built(folder, description, board, settings, image, program)


def _products(folder: Path) -> list[Path]:
    return [folder / name for name in (IMAGE, *LINKER_REPORTS) if (folder / name).is_file()]


def _image_digest(folder: Path) -> str:
    return hashlib.sha256(b"".join(map(Path.read_bytes, _products(folder)))).hexdigest()


def _model_digest(folder: Path) -> str:
    """Of the text as it was written: a later release would write the same model with more keys."""
    return hashlib.sha256((folder / MODEL).read_text(encoding="utf-8").encode()).hexdigest()


@contextlib.contextmanager
def _scratch_copy(project: Path) -> Iterator[Path]:
    """SDCC and SCons pass paths through a shell, so the user's own folder name stays out of it."""
    with tempfile.TemporaryDirectory(prefix="octavo-") as scratch:
        hidden = shutil.ignore_patterns(".*")
        yield shutil.copytree(project, Path(scratch) / "project", ignore=hidden)


def _keep_products(products: Path, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for path in _products(folder):
        path.unlink()
    for path in _products(products):
        shutil.copy(path, folder)


def _compile(project: Path, board: Board, offset: int) -> None:
    with _scratch_copy(project) as copy:
        products = products_of(copy, board.name)
        try:
            pio_run(copy, error=compile_error)
        except DoesNotFit as error:
            _explain_overflow(copy, products, board, offset)
            raise DoesNotFit(f"the firmware does not fit the {board.chip}:", error.output) from None
        image = board.family.read_image(board, products / IMAGE, offset)
        _check_fit(board, image, offset)
        _check_fit(board, image, offset, board.family.stack_bound(board, image, offset))
        _keep_products(products, project)


def _explain_overflow(project: Path, products: Path, board: Board, offset: int) -> None:
    """Links again as if the chip were larger, to refuse with the figures."""
    with (project / CONFIGURATION).open("a") as configuration:
        configuration.write("board_build.oversize = yes\n")
    try:
        pio_run(project)
    except OctavoError:
        return
    _check_fit(board, board.family.read_image(board, products / IMAGE, offset), offset)


def _check_fit(board: Board, image: Image, offset: int, stack: int = 0) -> None:
    ram = image.ram_used
    needs = [(image.flash_used, board.flash_bytes - offset, "flash")]
    if image.ram_partition:
        static_room, stack_room = image.ram_partition
        needs += [(ram, static_room, "static RAM"), (stack, stack_room, "stack")]
    else:
        parts = f" ({ram:,} static and {stack:,} of stack)" if stack else ""
        needs.append((ram + stack, board.ram_bytes, f"RAM{parts}"))
    if excess := [
        f"{used:,} bytes of {what}, where there is room for {room:,}"
        for used, room, what in needs
        if used > room
    ]:
        raise DoesNotFit(
            f"the firmware does not fit the {board.chip}: it needs {', and '.join(excess)}"
        )
    if image.unplaced_ram:
        raise DoesNotFit(
            f"the firmware does not fit the {board.chip}: no free stretch of RAM holds a variable "
            f"of {image.unplaced_ram:,} bytes. Its variables take {ram:,} bytes in all, but the "
            "RAM is in separate regions; use a shorter window, fewer channels or a smaller model"
        )
