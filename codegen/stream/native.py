"""Runs a description's generated C on this computer."""

import ctypes
from collections.abc import Mapping

import numpy as np

from octavo.codegen.c.native import load_library
from octavo.codegen.c.templates import render
from octavo.codegen.stream.library import DEFAULT_NAME, generate_library, max_values
from octavo.pipeline.capture.frames import DecisionFrame, Phase
from octavo.pipeline.description import Description
from octavo.pipeline.recording import Recording

__all__ = ["run_library"]

SAMPLES_PER_CALL = 1 << 14


class NativeLibrary:
    """One state of the library. `settings` are its macros, such as `{"ALARM_COUNT": 2}`."""

    def __init__(self, description: Description, settings: Mapping[str, float] | None = None):
        name = DEFAULT_NAME
        files = generate_library(description, checks=False)
        defines = [
            f"#define {name.upper()}_{key} {value}\n" for key, value in (settings or {}).items()
        ]
        files[f"{name}.c"] = "".join(defines) + files[f"{name}.c"]
        files["native.c"] = render("stream/native.c.j2", name=name, NAME=name.upper())
        self._library = load_library(files)
        self._state = ctypes.create_string_buffer(self._library.state_size())
        shape = (max_values(description),)
        self._logged = np.dtype([("header", np.int32, 6), ("values", np.float32, shape)])
        self._outputs = (ctypes.c_bool * 2)()
        # What recurrent nets made of each sample of the recording last fed.
        self.phases: list[Phase] = []
        self.reset()

    @property
    def alarm(self) -> bool:
        return self._outputs[0]

    @property
    def fault(self) -> bool:
        return self._outputs[1]

    def reset(self) -> None:
        self._library.octavo_model_init(self._state)

    def gap(self) -> None:
        self._library.octavo_model_gap(self._state)

    def clear(self) -> None:
        self._library.octavo_model_clear(self._state)

    def feed(self, recording: Recording) -> list[DecisionFrame]:
        """The decisions, indexed by the recording's samples."""
        lines = np.zeros(len(recording)) if recording.lines is None else recording.lines
        log = np.empty(SAMPLES_PER_CALL * self._library.max_decisions(), self._logged)
        decisions, self.phases = [], []
        for first in range(0, len(recording), SAMPLES_PER_CALL):
            part = slice(first, first + SAMPLES_PER_CALL)
            counts = np.ascontiguousarray(recording.counts[part], dtype=np.int16)
            words = np.ascontiguousarray(lines[part], dtype=np.uint16)
            count = self._library.run(
                self._state, counts.ctypes, words.ctypes, len(counts), log.ctypes, self._outputs
            )
            for header, values in log[:count]:
                is_phase, index, lane, label, age, value_count = header.tolist()
                carried = tuple(values[:value_count].tolist())
                if is_phase:
                    self.phases.append(Phase(first + index, lane, label, age, carried))
                else:
                    decisions.append(DecisionFrame(first + index, lane, label, age, carried))
        return decisions


def run_library(description: Description, recording: Recording) -> list[DecisionFrame]:
    return NativeLibrary(description).feed(recording)
