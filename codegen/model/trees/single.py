"""One tree. Its answers are worked out here, so the C only finds the leaf."""

import numpy as np

from octavo.codegen.c.cfile import CFile
from octavo.codegen.c.templates import render
from octavo.codegen.c.text import float_literal
from octavo.codegen.model.emitter import Emitted, Job
from octavo.codegen.model.front import CHECKED, refusals
from octavo.codegen.model.trees.layout import choose_layout
from octavo.codegen.model.trees.nodes import Leaf, Node, link, splits_of
from octavo.codegen.model.trees.walker import Walker
from octavo.models.forms.linear import Linear
from octavo.models.forms.trees import TreeEnsemble

PATH = "It takes Python's path through the tree, at thresholds too."
ROUNDED = "The value is Python's, rounded to float32."
PROBABILITIES = "Probabilities are Python's, rounded to float32."
ON_THE_PATH = (
    "NaN goes where Python sends it. An infinity gives OCTAVO_ERROR_INPUT if the path reads it; in "
    "any other input it goes unnoticed, as looking would take longer than the tree."
)


def emit_single(job: Job, ensemble: TreeEnsemble) -> Emitted:
    """The model refuses an infinity in every column, or else nothing at all."""
    model, name, (tree,) = job.model, job.name, ensemble.trees
    scores = np.tile(ensemble.base, (len(tree.leaves), 1))
    scores[:, tree.outputs] += tree.leaves
    count = ensemble.n_scores
    decider = model.replace(
        n_features=count,
        form=Linear(weights=np.eye(count), bias=np.zeros(count)),
        **{"feature_names": None, "accepts_nan": (), "accepts_infinity": ()},
    )
    answers, values = decider.predict(scores), None
    if model.classes is None:
        values, answers = np.unique(answers, return_inverse=True)
    root, refuses = link(tree, answers, job), bool(refusals(job).any())
    c = CFile()
    walker = Walker(c, job, f"{name}_walk", [root], refuses=refuses)
    table_bytes = 0 if values is None else 4 * len(values)
    layout = choose_layout(job, [root], 6 if values is None else 12, table_bytes)

    def finish(node: Node) -> list[str]:
        if not isinstance(node, Leaf):
            output = "" if values is None else ", y"
            return [f"return {name}_by_table(x, {walker.reference(node)}u{output});"]
        if values is None:
            return [f"return {node.value}; /* {job.class_name(node.value)} */"]
        return [f"value = {float_literal(values[node.value])};", "goto done;"]

    # The walker's code outweighs the branches of a small tree on integers.
    by_table = not layout.branches or (job.small and (job.inputs == "float32" or root.size > 24))
    context = {"job": job, "name": name, "model": model}
    source = render(
        "model/trees/single.c.j2",
        walker=walker,
        always_walks=by_table or layout.checks_path or not layout.branches >= set(splits_of(root)),
        root=walker.reference(root),
        values=values,
        lines=None if by_table else layout.lines(root, finish),
        layout=layout,
        **context,
    )
    c.add(source)
    promise = [PATH, *[ROUNDED] * (values is not None)]
    if model.has_probabilities:
        shares, indices = np.unique(decider.probabilities(scores), axis=0, return_inverse=True)
        full = link(tree, indices.ravel(), job)
        context |= {"walker": Walker(c, job, f"{name}_leaf", [full], refuses=refuses), "root": full}
        with c.only_if(job.switch("probabilities")):
            c.add(render("model/trees/single_probabilities.c.j2", shares=shares, **context))
        promise.append(PROBABILITIES)
    table_bytes += walker.table_bytes
    non_finite = ON_THE_PATH if refuses else CHECKED
    return Emitted(c, promise, table_bytes, non_finite)
