"""Times `octavo validate` on an hour's capture against pandas, and on a day's weighs it,
`replay` and `view`.

The captures hold simulated Endoworm recordings, framed as a board frames them, with the
reference's own decisions. Times are the least CPU time of several runs. Needs a Unix.
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
import urllib.request
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

OCTAVO = [sys.executable, "-c", "from octavo.cli.main import main; main()"]
RUNS = 5
MAX_TIMES_PANDAS = 5
MAX_MEGABYTES = 300


def write_inputs(folder: Path, hours: int) -> None:
    import numpy as np

    from octavo.host.replay.run import replay
    from octavo.pipeline.capture.encoder import encode_capture
    from octavo.pipeline.capture.frames import DecisionFrame, Layout
    from octavo.pipeline.description import load_description
    from octavo.pipeline.outcome import Fault
    from octavo.pipeline.recording import joined
    from octavo.recordings import format_recording, read_data

    description = load_description(folder / "model.json")
    data = joined([each.recording for each in read_data(folder / "data", description).recordings])
    assert data.lines is not None
    rate_hz, layout = description.rate_hz, replace(Layout.of(description), packed=True)
    for name, length in ("hour", 1), ("day", hours):
        rows = np.arange(round(length * 3600 * rate_hz)) % len(data)
        recording = replace(data, counts=data.counts[rows], lines=data.lines[rows])
        decisions = [
            DecisionFrame(
                round(each.decided_s * rate_hz),
                each.lane,
                Fault[each.fault.upper().replace(" ", "_")]
                if each.fault
                else layout.lanes[each.lane].labels.index(each.label),
                round((each.decided_s - each.time_s) * rate_hz),
                tuple(each.values.values()),
            )
            for each in replay(description, [recording])
        ]
        capture = encode_capture(layout, recording.counts, recording.lines, decisions)
        (folder / f"{name}.bin").write_bytes(capture)
        if name == "hour":
            (folder / "hour.csv").write_text(format_recording(description, recording))


def time_pandas(path: Path) -> float:
    import pandas

    began = time.process_time()
    pandas.read_csv(path)
    return time.process_time() - began


def cost(folder: Path, command: str) -> tuple[float, float]:
    """CPU seconds and peak megabytes of the whole command, which must pass."""
    process = subprocess.Popen([*OCTAVO, *command.split()], cwd=folder, stdout=subprocess.PIPE)
    assert process.stdout
    if command.startswith("view"):
        address = process.stdout.readline().decode().strip()
        urllib.request.urlopen(f"{address}samples?end=1e9").read()
        process.terminate()
    process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed")
    peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return usage.ru_utime + usage.ru_stime, peak_bytes / 1e6


def measure(folder: Path, hours: int) -> bool:
    for command in "synth endoworm -o data", "train endoworm data -o model.json":
        subprocess.run([*OCTAVO, *command.split()], cwd=folder, check=True, capture_output=True)
    # A child's peak memory starts from its parent's, so this process stays small.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as helper:
        helper.submit(write_inputs, folder, hours).result()
        pandas_s = min(helper.map(time_pandas, [folder / "hour.csv"] * RUNS))
    hour_s = min(cost(folder, "validate model.json hour.bin")[0] for _ in range(RUNS))
    ratio = hour_s / pandas_s
    print(f"1 hour: validate {hour_s:.2f} s, pandas.read_csv {pandas_s:.2f} s")
    print(f"        {ratio:.1f} times pandas (target: at most {MAX_TIMES_PANDAS})")
    print(f"{hours} hours (target: at most {MAX_MEGABYTES} MB):")
    peaks = []
    for command in "validate model.json", "replay model.json", "view --model model.json":
        day_s, megabytes = cost(folder, f"{command} day.bin")
        print(f"        {command.split()[0]} {day_s:.1f} s, {megabytes:.0f} MB")
        peaks.append(megabytes)
    return ratio <= MAX_TIMES_PANDAS and max(peaks) <= MAX_MEGABYTES


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hours", type=int, default=24, help="length of the long capture")
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(0 if measure(Path(scratch), parser.parse_args().hours) else 1)
