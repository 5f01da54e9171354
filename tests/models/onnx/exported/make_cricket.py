"""Trains an ordinary net with small margins, which plays no part in tuning the compiler."""

import sys
from pathlib import Path

import torch
from torch import nn

from support.exported import EXPORTED, cricket_series, strip_metadata


def block(*sizes, **options):
    return nn.Conv1d(*sizes, **options), nn.BatchNorm1d(sizes[1]), nn.ReLU()


if __name__ == "__main__":
    torch.manual_seed(1)
    rows, labels = map(torch.tensor, cricket_series(Path(sys.argv[1]), train=True))
    net = nn.Sequential(*block(1, 8, 7, stride=2, padding=3), nn.MaxPool1d(2), *block(8, 12, 5))
    net.extend([nn.MaxPool1d(2), *block(12, 16, 3), nn.AdaptiveAvgPool1d(1), nn.Flatten()])
    net.extend([nn.Linear(16, 12), nn.Softmax(1)])
    optimiser = torch.optim.Adam(net.parameters(), 0.01)
    for _ in range(500):
        batch = torch.randint(len(rows), (32,))
        optimiser.zero_grad()
        nn.functional.cross_entropy(net[:-1](rows[batch]), labels[batch]).backward()
        optimiser.step()
    path = EXPORTED / "torchscript_cricket_conv.onnx"
    torch.onnx.export(net.eval(), (rows[:1],), path, dynamo=False)
    strip_metadata(path)
