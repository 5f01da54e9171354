"""Networks with LSTM or GRU layers, whose errors feed back, and so are measured and not bounded."""
