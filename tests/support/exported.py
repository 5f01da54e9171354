"""The networks that PyTorch and Keras exported, and the real rows that they take."""

import csv
from functools import cache
from pathlib import Path

import numpy as np

EXPORTED = Path(__file__).resolve().parents[1] / "models" / "onnx" / "exported"
WINDOW, DECIMATION = 64, 4
HELD_OUT_SUBJECTS = 2


@cache
def wrist_windows(data: Path, train: bool = False):
    """Acceleration at 12.5 Hz as [window, axis, sample], and each window's exercise, 0 to 6."""
    folder = data / "wrist_shoulder_exercises"
    index = list(csv.DictReader((folder / "index.csv").read_text().splitlines()))
    exercises = sorted({entry["label"] for entry in index})
    held_out = sorted({int(entry["subject"]) for entry in index})[-HELD_OUT_SUBJECTS:]
    windows, labels = [], []
    for entry in index:
        if (int(entry["subject"]) not in held_out) == train:
            signal = np.loadtxt(folder / entry["file"], delimiter=",", skiprows=1)[::DECIMATION, :3]
            for start in range(0, len(signal) - WINDOW, WINDOW // 2):
                windows.append(signal[start : start + WINDOW].T)
                labels.append(exercises.index(entry["label"]))
    return np.array(windows, np.float32), np.array(labels)


@cache
def ecg_series(data: Path, train: bool = False):
    """ECG200's heartbeats as [series, 1, sample], and their classes, 0 or 1."""
    table = np.loadtxt(data / "ucr_series" / f"ECG200_{'TRAIN' if train else 'TEST'}.tsv.gz")
    return table[:, None, 1:].astype(np.float32), (table[:, 0] > 0).astype(int)


@cache
def cricket_series(data: Path, train: bool = False):
    """Every second sample of CricketX's gestures as [series, 1, sample], and classes, 0 to 11."""
    table = np.loadtxt(data / "ucr_series" / f"CricketX_{'TRAIN' if train else 'TEST'}.tsv.gz")
    return table[:, None, 1::2].astype(np.float32), table[:, 0].astype(int) - 1


def rows_for(name: str, data: Path, train: bool = False):
    """Rows and labels for a file such as `keras_wrist_conv`, in its own input shape."""
    if "cricket" in name:
        return cricket_series(data, train)
    rows, labels = (wrist_windows if "wrist" in name else ecg_series)(data, train)
    if "mlp" in name:
        return rows.reshape(len(rows), -1), labels
    return (rows.transpose(0, 2, 1).copy() if name.startswith("keras") else rows), labels


def strip_metadata(path: Path):
    """Exporters record stack traces and paths. Weights in a file beside it stay there."""
    import onnx

    def strip(message):
        for field, value in message.ListFields():
            if field.name in ("metadata_props", "doc_string"):
                message.ClearField(field.name)
            elif field.message_type:
                for each in [value] if hasattr(value, "ListFields") else value:
                    strip(each)

    model = onnx.load(path, load_external_data=False)
    strip(model)
    path.write_bytes(model.SerializeToString())
