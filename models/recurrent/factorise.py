"""CP decomposition of a three-way tensor, by alternating least squares."""

import numpy as np

_SWEEPS = 50
# Without it, factors grow huge and cancel each other, which is a poor start for gradient descent.
_RIDGE = 1e-2


def cp_factors(tensor: np.ndarray, start: list[np.ndarray]) -> list[np.ndarray]:
    """`[I, F]`, `[J, F]` and `[K, F]` matrices whose columns' outer products add up to nearly `tensor`."""
    factors = [matrix.astype(float) for matrix in start]
    for axis in [0, 1, 2] * _SWEEPS:
        first, second = factors[:axis] + factors[axis + 1 :]
        gram = (first.T @ first) * (second.T @ second) + _RIDGE * np.eye(first.shape[1])
        overlap = ((np.moveaxis(tensor, axis, 0) @ second) * first).sum(axis=1)
        factors[axis] = np.linalg.solve(gram, overlap.T).T
    return factors
