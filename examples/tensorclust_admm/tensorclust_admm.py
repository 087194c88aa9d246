"""A Fuse solver for tensorclust_nb, by the alternating direction method of multipliers.

With D the matrix that takes differences along the edges, the problem is to minimise
½‖β − y‖² + λ Σ w|z| subject to z = Dβ. A step solves a sparse system for β, shrinks z
towards zero, and adds what is left of Dβ − z to the scaled dual u.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import factorized

from tensorclust_nb.plugins import hookimpl

RHO = 2.0


def admm(values, edges, weights, lam, tolerance=1e-9, max_iter=100_000):
    """Solve the weighted graph fused lasso."""
    n, m = len(values), len(edges)
    if m == 0 or lam == 0:
        return values
    signs, rows = np.tile([1.0, -1.0], m), np.arange(m).repeat(2)
    differences = sparse.csr_array((signs, (rows, edges.ravel())), shape=(m, n))
    sums = differences.T.tocsr()
    solve = factorized((sparse.eye_array(n) + RHO * sums @ differences).tocsc())
    limits, enough = lam * weights / RHO, tolerance * np.abs(values).max()
    z, u = differences @ values, np.zeros(m)
    for _ in range(max_iter):
        fused = solve(values + RHO * (sums @ (z - u)))
        target = differences @ fused + u
        new_u = np.clip(target, -limits, limits)
        change = max(np.abs(new_u - u).max(), np.abs(target - new_u - z).max())
        z, u = target - new_u, new_u
        if change <= enough:
            return _group_means(fused, edges[np.abs(z) <= 100 * enough])
    raise RuntimeError(f"ADMM did not converge in {max_iter} steps.")


def _group_means(fused, level_edges):
    """Make each fused group exactly equal, as the library counts groups by equality."""
    n = len(fused)
    links = sparse.coo_array((np.ones(len(level_edges)), level_edges.T), shape=(n, n))
    _, group = connected_components(links, directed=False)
    return (np.bincount(group, fused) / np.bincount(group))[group]


@hookimpl
def tensorclust_fuse_solvers():
    """Offer the solver under the name "admm"."""
    return {"admm": admm}


def centred(slices):
    """Compare items by the shape of each series along the last mode."""
    return slices - np.nanmean(slices, axis=-1, keepdims=True)


@hookimpl
def tensorclust_representations():
    """Offer a representation too: one module may implement any of the hooks."""
    return {"centred": centred}
