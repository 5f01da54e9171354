"""Takes the channels of a board's own captures, whose scales the model must keep."""

from pathlib import Path

from octavo.pipeline.capture import capture_layout
from octavo.pipeline.channels import Channel
from octavo.pipeline.description import Description
from octavo.pipeline.sensors import OTHER_SOURCES
from octavo.recordings.files import kind_of
from octavo.recordings.folders import required_files
from octavo.trainer.project.scales import ADC_RANGE, FULL_RANGE


def captured_description(data: Path, blank: Description) -> Description | None:
    """`blank` with the rate and channels of the data's first capture, if it has one."""
    capture = next((path for path in required_files(data)[0] if kind_of(path) == "capture"), None)
    if capture is None:
        return None
    layout = capture_layout(capture)
    low, high = ADC_RANGE if layout.packed else FULL_RANGE
    channels = [Channel(**at._asdict(), min_count=low, max_count=high) for at in layout.channels]
    # A capture does not say which sensor gave its 16-bit counts.
    source = "adc" if layout.packed else "serial"
    hardware = {
        board: own | {"source": source} if own["source"] in OTHER_SOURCES else own
        for board, own in blank.hardware.items()
    }
    return blank.replace(rate_hz=layout.rate_hz, channels=channels, hardware=hardware)
