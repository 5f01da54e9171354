"""C for a model made of other models.

Each member is compiled by its own emitter (`members`), and all are linked into one file. Their
scores go through the member's steps (`steps`) as floats, each with a bound on its error. If those
bounds leave the answer open, the members are asked again for more digits (`emitter`).
"""
