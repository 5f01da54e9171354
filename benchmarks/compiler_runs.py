"""Measurements that are cached by the content of the C, so that each peer is built only once."""

import numpy as np
import platformdirs
from compiler_peers import Files
from joblib import Memory

from octavo.common.errors import OctavoError
from octavo.host.measure import Measurement, measure

cache = Memory(platformdirs.user_cache_path("octavo") / "benchmarks", verbose=0)


@cache.cache
def measured(
    files: Files, function: str, rows: np.ndarray, board: str, level: str, outputs: int = 0
) -> Measurement | str:
    """A failure to build or run is returned as its message."""
    try:
        return measure(files, function, rows, board, outputs=outputs, optimise=level, strict=False)
    except OctavoError as error:
        return str(error)
