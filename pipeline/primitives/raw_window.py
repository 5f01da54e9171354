"""Every sample of a window, for a network that finds its own features."""

from typing import Literal

import numpy as np
from pydantic import Field

from octavo.models.inputs import Inputs
from octavo.models.model import Model
from octavo.pipeline.channels import Name
from octavo.pipeline.outcome import Floats
from octavo.pipeline.primitives import Primitive, Scene
from octavo.pipeline.signals import Wiring
from octavo.pipeline.spans import Instant

MAX_VALUES = 16_000  # As int16, they stay within the largest object that an AVR can have.


class RawWindow(Primitive):
    """Unlike other primitives it gives a row of numbers, so it is its task's only feature."""

    kind: Literal["raw_window"] = "raw_window"
    # Channels or filters, in the model's order.
    channels: tuple[Name, ...] = Field(min_length=1, max_length=64)
    # Whether all of the first channel comes first. By default, training asks the network.
    channels_first: bool | None = None
    needs_window = True

    @property
    def is_fitted(self) -> bool:
        return self.channels_first is not None

    def spans(self, rate_hz: float) -> list[tuple[Instant, Instant]]:
        return [(Instant("start", 0), Instant("end", 0))]

    def signals(self) -> set[str]:
        return set(self.channels)

    def steps(self, wiring: Wiring) -> int:
        return wiring.samples(wiring.window_s)

    def size(self, wiring: Wiring) -> int:
        return len(self.channels) * self.steps(wiring)

    def check(self, wiring: Wiring) -> None:
        if (size := self.size(wiring)) > MAX_VALUES:
            raise ValueError(f"a raw window may hold {MAX_VALUES:,} values, not {size:,}")

    def compute(self, scene: Scene) -> Floats:
        wiring = scene.signals.wiring
        places = scene.occurrences.anchors["start"][:, None] + np.arange(self.steps(wiring))
        windows = [
            (scene.signals.steps(name)[places] - scene.info(name).zero) * scene.info(name).gain
            for name in self.channels
        ]
        stacked = np.stack(windows, axis=1 if self.channels_first else 2)
        return stacked.reshape(len(places), self.size(wiring))

    def per_value(self, per_channel: Floats, count: int) -> Floats:
        """A number for each channel, laid out like the window's `count` values."""
        spread = np.repeat if self.channels_first else np.tile
        return spread(per_channel, count // len(self.channels))

    def rescaling(self, model: Model, centre: Floats, scale: Floats) -> Model:
        """The model, after a step that gives it `(value - centre) * scale` for each channel."""
        inputs = model.inputs or Inputs.unchanged(model.n_features)
        centre, scale = (
            self.per_value(each, model.n_features)[inputs.columns] for each in (centre, scale)
        )
        limits = {name: getattr(inputs, name) for name in ("centre", "fill", "lower", "upper")}
        moved = {name: centre + at / scale for name, at in limits.items() if at is not None}
        return model.replace(inputs=inputs.replace(scale=inputs.scale * scale, **moved))
