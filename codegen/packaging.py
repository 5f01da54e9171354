"""Generated C as an Arduino or PlatformIO library, with an example sketch."""

import json
from typing import Literal

import numpy as np

from octavo.codegen.c.tables import initialisers
from octavo.codegen.c.templates import render
from octavo.codegen.model.compiler import CompiledModel
from octavo.pipeline.description import Description
from octavo.pipeline.sensors import check_sources, sensor_of
from octavo.pipeline.sensors.readout import Readout, plan_readout

Layout = Literal["flat", "arduino", "platformio"]
WIRE_BUFFER_BYTES = 32


def model_sketch(compiled: CompiledModel, row: np.ndarray) -> str:
    ctype = "float" if compiled.inputs == "float32" else "int16_t"
    return render(
        "model/model.ino.j2",
        name=compiled.name,
        model=compiled.model,
        ctype=ctype,
        row=initialisers(ctype, row),
    )


def pipeline_sketch(description: Description, name: str) -> str:
    readout = _wire_readout(description)
    return render("stream/pipeline.ino.j2", name=name, description=description, readout=readout)


def _wire_readout(description: Description) -> Readout | None:
    """How to read the I2C sensor that a board's settings name, if Arduino's Wire can."""
    check_sources(description)
    sensors = (sensor_of(own.get("source", "adc")) for own in description.hardware.values())
    sensor = next(filter(None, sensors), None)
    if sensor is None or any(read.length > WIRE_BUFFER_BYTES for read in sensor.reads):
        return None
    return plan_readout(sensor, description)


def package(files: dict[str, str], name: str, sketch: str, layout: Layout) -> dict[str, str]:
    """The files by their paths in the library's folder."""
    if layout == "flat":
        return files
    summary = f"The model {name}, compiled to C by Octavo."
    if layout == "arduino":
        properties = {
            "name": name,
            "version": "1.0.0",
            "author": "Octavo",
            "maintainer": "Octavo",
            "sentence": summary,
            "paragraph": f"{name}.h describes its functions.",
            "category": "Data Processing",
            "url": "",
            "architectures": "*",
            "includes": f"{name}.h",
        }
        manifest = {"library.properties": "".join(f"{k}={v}\n" for k, v in properties.items())}
    else:
        fields = {"name": name, "version": "1.0.0", "description": summary, "headers": f"{name}.h"}
        manifest = {"library.json": json.dumps(fields, indent=2) + "\n"}
    sources = {f"src/{file}": text for file, text in files.items()}
    return manifest | sources | {f"examples/{name}_example/{name}_example.ino": sketch}
