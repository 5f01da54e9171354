"""Energies and entropies of the bands of a wavelet packet tree."""

from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from octavo.pipeline.outcome import Floats
from octavo.pipeline.primitives import Scene
from octavo.pipeline.primitives.frames import (
    ROUNDING_POWER,
    Analysed,
    Every,
    FrameLength,
    frame_powers,
    whole_frames,
)

FLOOR = 1e-5
"""More white noise for each band, as a share of their mean power: it covers the chip's own."""
MIN_BAND_FRAME = 8


class Packets(Analysed):
    """The tree starts from silence at the span's start, and runs through its whole frames.

    Bands count from 1, in order of frequency. A scale entropy is that of the band's own amplitude
    spectrum. Those spectra and the singular values are of one frame in `every`; energies, of all.
    """

    kind: Literal["packets"] = "packets"
    measure: Literal["energy_share", "scale_entropy", "energy_entropy", "singular_entropy"]
    band: int | None = Field(default=None, ge=1)
    wavelet: Literal["db2", "db3", "db4", "sym4", "coif1"] = "db4"
    levels: int = Field(default=4, ge=1, le=4)
    frame: FrameLength = 256
    every: Every = 1
    choices: ClassVar = {"measure": "energy_entropy", "band": None}

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if self.measure in ("energy_share", "scale_entropy"):
            if self.band is None or self.band > self.bands:
                raise ValueError(f"{self.measure} needs a band from 1 to {self.bands}")
        elif self.band is not None:
            raise ValueError(f"{self.measure} is of all the bands, and takes no band")
        if self.band_frame < MIN_BAND_FRAME:
            least = MIN_BAND_FRAME * self.bands
            raise ValueError(f"{self.levels} levels need a frame of at least {least} samples")
        return self

    @property
    def bands(self) -> int:
        return 1 << self.levels

    @property
    def band_frame(self) -> int:
        return self.frame // self.bands

    def compute(self, scene: Scene) -> Floats:
        first = {
            "energy_entropy": 0,
            "singular_entropy": 1,
            "energy_share": 2,
            "scale_entropy": 2 + self.bands,
        }[self.measure]
        return self.analysed(scene, 2 + 2 * self.bands)[:, first + (self.band or 1) - 1]

    def analyse(self, values: Floats, step: float, rate_hz: float) -> Floats:
        import pywt

        used = whole_frames(values, self.frame).reshape(len(values), -1)
        tree = pywt.WaveletPacket(used, self.wavelet, "zero", self.levels, axis=-1)
        # PyWavelets runs on past the last sample, until its filters are empty.
        length = used.shape[1] // self.bands
        bands = np.stack([node.data[:, :length] for node in tree.get_level(self.levels, "freq")], 1)
        powers = (bands**2).mean(axis=2)
        spectra = frame_powers(bands, np.ones(self.band_frame), self.every).mean(axis=-2)
        spectra /= self.band_frame
        noise = ROUNDING_POWER * step**2 + FLOOR * powers.mean(axis=1, keepdims=True)
        squares = np.zeros_like(powers)
        sampled = whole_frames(bands, self.band_frame)[:, :, :: self.every]
        matrix = sampled.reshape(*powers.shape, -1)
        # LAPACK refuses a missing sample's NaN, which reaches the results through `noise`.
        singular = np.linalg.svd(np.nan_to_num(matrix), compute_uv=False)
        squares[:, : singular.shape[1]] = singular**2 / matrix.shape[2]
        return np.column_stack(
            [
                _entropy(powers + noise),
                _entropy(np.sqrt(squares + noise)),
                _shares(powers + noise),
                _entropy(np.sqrt(spectra + noise[:, :, None])),
            ]
        )


def _shares(weights: Floats) -> Floats:
    return weights / weights.sum(axis=-1, keepdims=True)


def _entropy(weights: Floats) -> Floats:
    shares = _shares(weights)
    return -(shares * np.log(shares)).sum(axis=-1)
