"""One tree. Its answers are worked out here, so the C only finds the leaf."""

import numpy as np

from octavo.codegen.c.cfile import CFile
from octavo.codegen.c.templates import render
from octavo.codegen.c.text import float_literal
from octavo.codegen.model.emitter import Emitted, Job
from octavo.codegen.model.front import CHECKED, refusals
from octavo.codegen.model.trees.layout import (
    FLASH_ALLOWANCE,
    FPU,
    SDCC,
    TreeLayout,
    choose_fpu_layout,
    choose_layout,
)
from octavo.codegen.model.trees.nodes import Leaf, Node, link
from octavo.codegen.model.trees.splits import indented
from octavo.codegen.model.trees.walker import Walker
from octavo.models.forms.linear import Linear
from octavo.models.forms.trees import Tree, TreeEnsemble

MAX_STORED_IN_FULL = 3  # past this many values, a leaf clears them and stores only the others
STORE_FLASH = 14
ALLOWANCE_FOR_ROWS = 4_000  # of flash, where each leaf stores several values
PATH = "It takes Python's path through the tree, at thresholds too."
ROUNDED = "The value is Python's, rounded to float32."
PROBABILITIES = "Probabilities are Python's, rounded to float32."
ON_THE_PATH = (
    "NaN goes where Python sends it. An infinity gives OCTAVO_ERROR_INPUT if the path reads it; in "
    "any other input it goes unnoticed, as looking would take longer than the tree."
)


def emit_single(job: Job, ensemble: TreeEnsemble) -> Emitted:
    """The model refuses an infinity in every column, or else nothing at all."""
    model, (tree,) = job.model, ensemble.trees
    scores = np.tile(ensemble.base, (len(tree.leaves), 1))
    scores[:, tree.outputs] += tree.leaves
    count = ensemble.n_scores
    decider = model.replace(
        n_features=count,
        form=Linear(weights=np.eye(count), bias=np.zeros(count)),
        **{"feature_names": None, "accepts_nan": (), "accepts_infinity": ()},
    )
    c, refuses = CFile(), bool(refusals(job).any())
    answers = decider.predict(scores)
    if model.classes is None:
        answers = answers.reshape(len(scores), -1)
    source, table_bytes = _function(c, job, tree, "predict", answers)
    c.add(source)
    promise = [PATH, *[ROUNDED] * (model.classes is None)]
    if model.has_probabilities:
        with c.only_if(job.switch("probabilities")):
            c.add(_function(c, job, tree, "probabilities", decider.probabilities(scores))[0])
        promise.append(PROBABILITIES)
    return Emitted(c, promise, table_bytes, ON_THE_PATH if refuses else CHECKED)


def _function(
    c: CFile, job: Job, tree: Tree, function: str, answers: np.ndarray
) -> tuple[str, int]:
    """Its C, and the bytes of its tables. Each leaf's answer is a class, or a row of floats."""
    name, values, output = f"{job.name}_{function}", None, ""
    if answers.ndim > 1:
        values, answers = np.unique(answers, axis=0, return_inverse=True)
        output = "p" if function == "probabilities" else "y"
    root, passed = link(tree, answers.ravel(), job), output and f", {output}"
    walker = Walker(c, job, f"{name}_walk", [root], refuses=bool(refusals(job).any()))
    table_bytes = 0 if values is None else 4 * values.size
    width = 0 if values is None else values.shape[1]
    stores = 0 if values is None else np.count_nonzero(values) / len(values)
    clears = width > MAX_STORED_IN_FULL
    leaf_flash = 6 + STORE_FLASH * (stores if clears else width) if width > 1 else 6 + 6 * width
    allowance = ALLOWANCE_FOR_ROWS if width > 1 else FLASH_ALLOWANCE
    layout = choose_layout(job, [root], leaf_flash, table_bytes, allowance=allowance)

    def finish(node: Node) -> list[str]:
        if not isinstance(node, Leaf):
            return [f"return {name}_by_table(x, {walker.reference(node)}u{passed});"]
        if values is None:
            return [f"return {node.value}; /* {job.class_name(node.value)} */"]
        if width == 1:
            return [f"value = {float_literal(values[node.value, 0])};", "goto done;"]
        own = [(k, value) for k, value in enumerate(values[node.value]) if value or not clears]
        lines = [f"{output}[{k}] = {float_literal(value)};" for k, value in own]
        return [*[f"{name}_clear({output});"] * (len(own) < width), *lines, "return 0;"]

    def body(layout: TreeLayout) -> str:
        lines = [
            *["float value;"] * (width == 1),
            *layout.tests.locals,
            *layout.lines(root, finish),
        ]
        lines = indented(lines)
        if layout.checks_path:
            lines += ["walk:", *indented([walk])]
        if width == 1:
            lines += ["done:", *indented([f"*{output} = value;", "return 0;"])]
        return "\n".join(lines)

    walk = f"return {name}_by_table(x, {walker.reference(root)}u{passed});"
    # The walker's code outweighs the branches of a small tree on integers.
    by_table = not layout.branches or (job.small and (job.inputs == "float32" or root.size > 24))
    bodies = {}
    if not by_table and not layout.suits_sdcc:
        bodies[SDCC] = f"    {walk}"
    if not job.small and (fpu_layout := choose_fpu_layout(job, [root])):
        bodies[FPU] = body(fpu_layout)
    bodies[""] = f"    {walk}" if by_table else body(layout)
    versions = _one_of(
        {when: f"{job.signature(function)} {{\n{text}\n}}" for when, text in bodies.items()}
    )
    context = {"job": job, "name": name, "walker": walker, "values": values, "output": output}
    source = render("model/trees/single.c.j2", versions=versions, **context)
    return source, table_bytes + walker.table_bytes


def _one_of(versions: dict[str, str]) -> str:
    """C that compiles the first version whose condition holds. The last one has none."""
    *special, (_, usual) = versions.items()
    parts = [
        f"#{'elif' if index else 'if'} {condition}\n\n{text.strip()}"
        for index, (condition, text) in enumerate(special)
    ]
    return "\n\n".join([*parts, "#else", usual.strip(), "#endif"]) if parts else usual
