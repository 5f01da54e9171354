"""C for tree ensembles.

Floats are compared as integers, and leaves are summed as integers. Every model can be walked from
tables (`walker`); for speed, as much of it as flash allows is also written out as branches
(`layout`), which read either the inputs (`splits`) or each input's rank among its thresholds
(`ranks`). A file may hold three versions: for SDCC, for a processor with an FPU, and for the rest.
"""
