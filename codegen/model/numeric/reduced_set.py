"""A few points, placed and weighted to stand in at a first pass for a Gaussian machine's vectors.

Distances here are in units that make the kernel exp(-distance^2).
"""

from collections.abc import Iterator

import numpy as np

MIN_NOVELTY = 1e-4
RIDGE = 1e-4  # keeps the weights from growing large and cancelling
STEPS = 40


def by_merit(vectors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """An order in which each vector most reduces what those before it leave unexplained."""
    gram = gaussian_kernels(vectors, vectors)
    chosen: list[int] = []
    basis = np.zeros_like(gram)
    left, novelty = weights @ gram, np.ones(len(gram))
    while (usable := novelty > MIN_NOVELTY).any():
        merit = np.square(left).sum(axis=0) / np.maximum(novelty, MIN_NOVELTY)
        pick, step = int(np.where(usable, merit, -1).argmax()), len(chosen)
        size = np.sqrt(novelty[pick])
        basis[step] = (gram[pick] - basis[:step, pick] @ basis[:step]) / size
        left -= np.outer(left[:, pick] / size, basis[step])
        novelty -= basis[step] ** 2
        chosen.append(pick)
    return np.r_[chosen, np.setdiff1d(range(len(gram)), chosen)].astype(int)


def sizes(most: int, growth: float) -> Iterator[int]:
    size = 1
    while size < most:
        yield size
        size = int(growth * size) + 1
    yield most


def reweighted(points: np.ndarray, vectors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The points' least-squares weights in the kernel's own space."""
    gram = gaussian_kernels(points, points) + RIDGE * np.eye(len(points))
    return np.linalg.solve(gram, gaussian_kernels(points, vectors) @ weights.T).T


def moved(points: np.ndarray, vectors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    from scipy.optimize import minimize

    weights = weights / np.abs(weights).max()

    def unexplained(flat: np.ndarray) -> tuple[float, np.ndarray]:
        """Less a constant; and its gradient."""
        at = flat.reshape(points.shape)
        own, others = reweighted(at, vectors, weights), np.vstack([vectors, at])
        pulls = own.T @ np.hstack([weights, -own]) * gaussian_kernels(at, others)
        gradient = 4 * (pulls.sum(axis=1, keepdims=True) * at - pulls @ others)
        return -pulls[:, : len(vectors)].sum(), gradient.ravel()

    options = {"maxfun": STEPS}
    found = minimize(unexplained, points.ravel(), jac=True, method="L-BFGS-B", options=options)
    return found.x.reshape(points.shape)


def gaussian_kernels(a: np.ndarray, b: np.ndarray, gamma: float = 1.0) -> np.ndarray:
    from scipy.spatial.distance import cdist

    return np.exp(-gamma * cdist(a, b, "sqeuclidean"))
