"""Trains small nets and exports them from Keras, on the backend that KERAS_BACKEND names."""

import sys
from pathlib import Path

import keras
from keras import layers

from support.exported import EXPORTED, rows_for, strip_metadata


def chain(x, *steps):
    for step in steps:
        x = step(x)
    return x


def normalisation(rows):
    layer = layers.Normalization()
    layer.adapt(rows)
    return layer


def rescaling(rows):
    deviation = rows.std((0, 1))
    return layers.Rescaling((1 / deviation).tolist(), (-rows.mean((0, 1)) / deviation).tolist())


def residual(x, rows):
    x = layers.Conv1D(8, 5, strides=2, padding="same", activation="relu")(x)
    branch = chain(x, layers.SeparableConv1D(8, 3, padding="same"), layers.BatchNormalization())
    return chain(
        [x, branch], layers.Add(), layers.ReLU(6), layers.AveragePooling1D(4), layers.Flatten(),
        layers.Dense(7, "softmax"),
    )  # fmt: skip


# fmt: off
NETS = {
    "wrist_conv": lambda x, rows: chain(
        x, rescaling(rows), layers.Conv1D(8, 5, padding="same", activation="relu"),
        layers.BatchNormalization(), layers.MaxPooling1D(), layers.Conv1D(12, 3, activation="relu"),
        layers.BatchNormalization(), layers.Conv1D(12, 3, padding="same", activation="relu"),
        layers.GlobalAveragePooling1D(), layers.Dropout(0.1), layers.Dense(7, "softmax"),
    ),
    "wrist_residual": residual,
    "wrist_lstm": lambda x, rows: chain(x, layers.LSTM(12), layers.Dense(7, "softmax")),
    "wrist_gru": lambda x, rows: chain(x, layers.GRU(12), layers.Dense(7, "softmax")),
    "ecg_dilated": lambda x, rows: chain(
        x, layers.Conv1D(4, 3, padding="causal"), layers.LeakyReLU(0.1),
        layers.Conv1D(6, 3, padding="causal", dilation_rate=4, activation="relu"),
        layers.GlobalMaxPooling1D(), layers.Dense(1, "sigmoid"),
    ),
    "ecg_mlp": lambda x, rows: chain(
        x, normalisation(rows), layers.Dense(10, "tanh"), layers.Dense(2, "softmax")
    ),
    "wrist_stacked_gru": lambda x, rows: chain(
        x, layers.Conv1D(6, 5, strides=2, padding="same", activation="relu"),
        layers.GRU(8, return_sequences=True), layers.BatchNormalization(),
        layers.GRU(6, reset_after=False), layers.Dense(7, "softmax"),
    ),
    "wrist_bidirectional_lstm": lambda x, rows: chain(
        x, layers.AveragePooling1D(4), layers.Bidirectional(layers.LSTM(5, return_sequences=True)),
        layers.Bidirectional(layers.LSTM(4)), layers.Dense(7, "softmax"),
    ),
}
# fmt: on

if __name__ == "__main__":
    for name in sys.argv[2:] or NETS:
        keras.utils.set_random_seed(0)
        name, build = f"keras_{keras.backend.backend()}_{name}", NETS[name]
        rows, labels = rows_for(name, Path(sys.argv[1]), train=True)
        x = keras.Input(rows.shape[1:])
        net = keras.Model(x, build(x, rows))
        loss = "binary" if net.output_shape[1] == 1 else "sparse_categorical"
        net.compile(keras.optimizers.Adam(0.01), f"{loss}_crossentropy")
        net.fit(rows, labels, batch_size=64, epochs=5 if "wrist" in name else 30, verbose=0)
        net.export(EXPORTED / f"{name}.onnx", format="onnx", verbose=False)
        strip_metadata(EXPORTED / f"{name}.onnx")
