"""C for the models that multiply: all but trees.

`forms/` lowers a model to a `plan.Plan`: passes of typed operations, from `ops/` and
`activations/`, over the hand-written kernels. `printer.py` prints any plan as C. `network/` and
`recurrent/` prepare a network's layers for that. The other modules choose the quantisation and
bound its error.
"""
