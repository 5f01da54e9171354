"""Trains small nets and exports them with both of PyTorch's exporters. See README.md."""

import sys
from pathlib import Path

import torch
from torch import nn

from support.exported import EXPORTED, rows_for, strip_metadata


class Normalise(nn.Module):
    def __init__(self, rows):
        super().__init__()
        self.register_buffer("mean", rows.mean((0, 2), keepdim=True))
        self.register_buffer("deviation", rows.std((0, 2), keepdim=True))

    def forward(self, x):
        return (x - self.mean) / self.deviation


class Residual(nn.Sequential):
    def forward(self, x):
        return torch.relu(x + super().forward(x))


class Apply(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def block(inputs, outputs, kernel, **options):
    return nn.Conv1d(inputs, outputs, kernel, **options), nn.BatchNorm1d(outputs), nn.ReLU()


def causal(inputs, outputs, dilation):
    convolution = nn.Conv1d(inputs, outputs, 3, dilation=dilation)
    return nn.ConstantPad1d((2 * dilation, 0), 0.0), convolution, nn.LeakyReLU(0.1)


def recurrent(cell, last):
    return Apply(lambda x: x.transpose(1, 2)), cell, Apply(last)


# fmt: off
NETS = {
    "wrist_conv": lambda rows: (
        Normalise(rows), *block(3, 8, 5, padding=2), nn.MaxPool1d(2), *block(8, 12, 3, padding=1),
        nn.MaxPool1d(2), *block(12, 16, 3), nn.AdaptiveAvgPool1d(1), nn.Flatten(), nn.Dropout(0.1),
        nn.Linear(16, 7),
    ),
    "wrist_residual": lambda rows: (
        *block(3, 8, 5, stride=2, padding=2),
        Residual(*block(8, 8, 3, padding="same"), nn.Conv1d(8, 8, 3, padding=1), nn.BatchNorm1d(8)),
        Apply(lambda x: x.mean(-1)), nn.Linear(8, 7), nn.LogSoftmax(1),
    ),
    "wrist_depthwise": lambda rows: (
        nn.BatchNorm1d(3), nn.Conv1d(3, 6, 7, stride=2, padding=3, groups=3), nn.Conv1d(6, 8, 1),
        nn.ReLU6(), nn.AvgPool1d(2), nn.Conv1d(8, 8, 3, groups=8), nn.Hardtanh(), nn.AvgPool1d(4),
        Apply(lambda x: x.view(x.size(0), -1)), nn.Linear(24, 7), nn.Softmax(1),
    ),
    "wrist_lstm": lambda rows: (
        Normalise(rows), *recurrent(nn.LSTM(3, 12, batch_first=True), lambda out: out[0][:, -1]),
        nn.Linear(12, 7),
    ),
    "wrist_gru": lambda rows: (
        *recurrent(nn.GRU(3, 12, batch_first=True), lambda out: out[1][-1]), nn.Linear(12, 7),
    ),
    "ecg_dilated": lambda rows: (
        *causal(1, 4, 1), *causal(4, 4, 2), *causal(4, 6, 4), Apply(lambda x: x.amax(2)),
        nn.Linear(6, 1), nn.Sigmoid(),
    ),
    "ecg_mlp": lambda rows: (
        nn.Linear(96, 10), nn.BatchNorm1d(10), nn.ReLU(), nn.Linear(10, 6), nn.ReLU(),
        nn.Linear(6, 2),
    ),
    "ecg_regressor": lambda rows: (
        nn.Conv1d(1, 4, 7, stride=3), nn.Tanh(), nn.MaxPool1d(3, 2, padding=1), nn.Flatten(),
        nn.Linear(60, 6), nn.Sigmoid(), nn.Linear(6, 1),
    ),
    "wrist_stacked_lstm": lambda rows: (
        Normalise(rows),
        *recurrent(nn.LSTM(3, 8, 2, batch_first=True), lambda out: out[1][0][-1]),
        nn.Linear(8, 8), nn.ReLU(), nn.Linear(8, 7),
    ),
    "wrist_conv_gru": lambda rows: (
        Normalise(rows), *block(3, 6, 5, padding=2), nn.MaxPool1d(2), *block(6, 8, 3, stride=2),
        *recurrent(nn.GRU(8, 10, batch_first=True), lambda out: out[0].mean(1)), nn.Linear(10, 7),
    ),
    "ecg_bidirectional_lstm": lambda rows: (
        *recurrent(
            nn.LSTM(1, 6, batch_first=True, bidirectional=True),
            lambda out: torch.cat([out[1][0][-2], out[1][0][-1]], 1),
        ),
        nn.Linear(12, 1),
    ),
}
# fmt: on


def train(net, rows, labels):
    optimiser = torch.optim.Adam(net.parameters(), 0.01)
    for _ in range(300):
        batch = torch.randint(len(rows), (32,))
        outputs = net(rows[batch])
        if outputs.shape[1] == 1:
            loss = nn.functional.mse_loss(outputs[:, 0], labels[batch].float())
        else:
            logits = (outputs + 1e-9).log() if isinstance(net[-1], nn.Softmax) else outputs
            loss = nn.functional.cross_entropy(logits, labels[batch])
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    net.eval()


def export(net, name, example, dynamic):
    old, new = EXPORTED / f"torchscript_{name}.onnx", EXPORTED / f"torch_{name}.onnx"
    options = {"input_names": ["x"], "dynamic_axes": {"x": {0: "batch"}}} if dynamic else {}
    torch.onnx.export(
        net, (example[:1],), old, dynamo=False, opset_version=11 + 6 * dynamic, **options
    )
    if dynamic:
        torch.onnx.export(net, (example,), new, dynamic_shapes=({0: "batch"},), verbose=False)
    else:
        torch.onnx.export(net, (example[:1],), new, verbose=False)
    strip_metadata(old)
    strip_metadata(new)


if __name__ == "__main__":
    for name in sys.argv[2:] or NETS:
        torch.manual_seed(0)
        rows, labels = map(torch.tensor, rows_for(name, Path(sys.argv[1]), train=True))
        net = nn.Sequential(*NETS[name](rows))
        train(net, rows, labels)
        export(net, name, rows[:2], dynamic=list(NETS).index(name) % 2 == 0)
