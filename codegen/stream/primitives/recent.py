"""The recent minimum, as a ring of block minima."""

from octavo.codegen.c.templates import render
from octavo.codegen.stream.lane import Accumulator, LaneCode, emit_primitive
from octavo.codegen.stream.primitives.statistics import picked_sample, sample_in_units
from octavo.pipeline.primitives.recent import RecentMinimum


@emit_primitive.register(RecentMinimum)
def _recent_minimum(minimum: RecentMinimum, lane: LaneCode) -> str:
    return sample_in_units(lane, minimum.signal, _lowest_sample(minimum, lane))


@picked_sample.register(RecentMinimum)
def _lowest_sample(minimum: RecentMinimum, lane: LaneCode) -> str:
    source, rate_hz = lane.source, lane.wiring.rate_hz
    block, slots = minimum.block(rate_hz), minimum.whole_blocks(rate_hz) + 1

    def define(name: str) -> str:
        ctype = source.struct(
            name, ["uint8_t left;", "uint8_t slot;", f"uint16_t depths[{slots}];"]
        )
        template = "stream/primitives/recent.c.j2"
        return render(template, name=name, type=ctype, block=block, slots=slots)

    name = source.once(("recent", block, slots), "recent", define)
    accumulator = Accumulator(
        name,
        f"{source.name}_{name}",
        add=f"{name}_add(&{{state}}, {{value}});",
        summary=f"{name}_lowest(&{{state}})",
    )
    return lane.accumulate(accumulator, minimum.signal, minimum)
