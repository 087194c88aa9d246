"""Time and score the methods other than the default, and print Markdown tables.

    python benchmarks/methods.py       # every table
    python benchmarks/methods.py coco  # or cube, tall, boxes, partitions, blocks

Times are of the public call, so keep the machine quiet. Scores are means of five seeds.
"""

import time
import warnings
from functools import partial

import cvxpy as cp
import numpy as np
from common import command_line, header, in_turns, row, seconds, store
from scipy.sparse import csr_array, eye_array, kron
from sklearn.metrics import adjusted_rand_score

import tensorclust_nb as tc
from tensorclust_nb.datasets import (
    make_block_model,
    make_correlated,
    make_planted_blocks,
)
from tensorclust_nb.estimators.registry import estimator_class
from tensorclust_nb.methods.convex_path import (
    bridged_knn,
    denoised_slices,
    weighted_problem,
)
from tensorclust_nb.metrics import matched_jaccard
from tensorclust_nb.tensor.algebra import unfold

PARTITIONERS = {
    "default": tc.FusedOrthALS,
    "cp_kmeans": tc.CPKMeans,
    "dtc": tc.DynamicTensorClustering,
    "tbm": tc.TensorBlockModel,
    "tbm, degrees": partial(tc.TensorBlockModel, degree_corrected=True),
    "coco": tc.ConvexCoClustering,
    "tlbm": tc.TensorLatentBlockModel,
    "heterogeneous_tucker": tc.HeterogeneousTucker,
    "multicluster": tc.MultiCluster,
}
MOST_MODES = {"tlbm": 2, "heterogeneous_tucker": 1}
SYNTHETIC = {"Blocks": make_block_model, "Correlated": make_correlated}
N_SEEDS = 5


def by_cvxpy(X: np.ndarray, graphs: dict, gamma: float, solver: str) -> np.ndarray:
    """Pose convex co-clustering with one sparse product a mode, and solve it."""
    U, penalty = cp.Variable(X.size), 0
    for mode, graph in graphs.items():
        m, cells = len(graph.edges), unfold(np.arange(X.size).reshape(X.shape), mode)
        ends = np.arange(m).repeat(2), graph.edges.ravel()
        differences = kron(csr_array(([1, -1] * m, ends)), eye_array(cells.shape[1]))
        gaps = cp.reshape(differences @ U[cells.ravel()], (m, -1), order="C")
        penalty += graph.weights @ cp.norm(gaps, axis=1)
    cost = cp.sum_squares(U - X.ravel()) / 2 + gamma * penalty
    cp.Problem(cp.Minimize(cost)).solve(solver)
    return U.value.reshape(X.shape)


def coco() -> None:
    """Time `ConvexCoClustering` at 15³ and one γ, beside two of cvxpy's solvers."""
    X = make_block_model((15,) * 3, (3, 2, 4), random_state=0).tensor
    X -= X.mean()
    problem = weighted_problem(X, dict(enumerate(map(bridged_knn, denoised_slices(X)))))
    path = tc.ConvexCoClustering().fit(X)

    def objective(U: np.ndarray, gamma: float) -> float:
        return np.square(U - X).sum() / 2 + gamma * problem.penalty(U)

    header(
        *("γ", "Groups", "Ours, ms", "Clarabel ÷ ours", "SCS ÷ ours"),
        "Our objective ÷ their better − 1",
    )
    for gamma in (path.lams_[0], path.lam_, path.lams_[-2]):
        model, ratios, least = tc.ConvexCoClustering(lam=gamma), [], np.inf
        ours = seconds(partial(model.fit, X))
        for solver in (cp.CLARABEL, cp.SCS):
            start = time.perf_counter()
            U = by_cvxpy(X, problem.graphs, gamma, solver)
            ratios.append(f"{(time.perf_counter() - start) / ours:.0f}×")
            least = min(least, objective(U, gamma))
        excess = objective(model.reconstruct(), gamma) / least - 1
        groups = "×".join(map(str, model.n_clusters_))
        row(f"{gamma:,.0f}", groups, f"{1e3 * ours:.0f}", *ratios, f"{excess:.0e}")


def worst_ari(model, labels: list) -> float:
    """Return the lowest adjusted Rand index over the clustered modes."""
    found = model.mode_labels_
    return min(adjusted_rand_score(labels[k], found[k]) for k in model.modes_)


def cube() -> None:
    """Time each method with nothing given, at 100³; `coco` also at 60³."""
    makers = [partial(make, noise=3, random_state=0) for make in SYNTHETIC.values()]
    columns = []
    for make in makers:
        data = make((100,) * 3)
        models = {name: new() for name, new in PARTITIONERS.items() if name != "coco"}
        fits = [partial(model.fit, data.tensor) for model in models.values()]
        times = in_turns((partial(seconds, fit, 1, False) for fit in fits), 3)
        columns.append(
            [
                f"{t:.2f} | {t / times[0]:.1f}× | {worst_ari(model, data.labels):.2f}"
                for t, model in zip(times, models.values(), strict=True)
            ]
        )
    figures = ("seconds", "÷ default", "worst ARI")
    header("100³", *(f"{name}: {figure}" for name in SYNTHETIC for figure in figures))
    for cells in zip(models, *columns, strict=True):
        row(*cells)
    header("coco, whole path", *(f"{n}: {f}" for n in SYNTHETIC for f in figures[::2]))
    model = tc.ConvexCoClustering().fit(makers[0]((10,) * 3).tensor)
    for side in (60, 100):
        cells = []
        for data in (make((side,) * 3) for make in makers):
            taken = seconds(partial(model.fit, data.tensor), 1, warm_up=False)
            cells += [f"{taken:.1f}", f"{worst_ari(model, data.labels):.2f}"]
        row(f"{side}³", *cells)


def tall() -> None:
    """Time `coco` and `mcam` beside `tbm`, with nothing given, on one long mode."""
    methods = "tbm", "coco", "mcam"
    ratios = (f"{name} ÷ tbm" for name in methods[1:])
    header("Tensor", "Groups", "tbm, seconds", *ratios, "Worst ARI: tbm, coco, mcam")
    for shape, groups in [
        ((3000, 24, 12), (4, 3, 2)),
        ((3000, 24, 12), (15, 6, 4)),
        ((3000, 24, 12), (1, 1, 1)),
        ((24, 12, 3000), (3, 2, 4)),
    ]:
        data = make_block_model(shape, groups, random_state=0)
        models = [estimator_class(name)() for name in methods]
        fits = [partial(model.fit, data.tensor) for model in models]
        peer, *ours = in_turns((partial(seconds, fit, 1, False) for fit in fits), 3)
        row(
            *(" × ".join(f"{n:,}" for n in sizes) for sizes in (shape, groups)),
            f"{peer:.2f}",
            *(f"{taken / peer:.1f}" for taken in ours),
            ", ".join(f"{worst_ari(model, data.labels):.2f}" for model in models),
        )


def products(rng, shape=(2000, 12, 10), noise=0.002, spread=1.0):
    """Plant three multiplicative boxes among log-normal cells."""
    X, boxes = rng.lognormal(0, spread, shape), []
    for genes in rng.permutation(shape[0])[:120].reshape(3, -1):
        box = genes, rng.permutation(shape[1])[:5], rng.permutation(shape[2])[:4]
        vectors = (rng.lognormal(0, spread / 3**0.5, len(items)) for items in box)
        X[np.ix_(*box)] = np.einsum("i,j,k", *vectors)
        boxes.append(tuple(map(np.sort, box)))
    return X * rng.lognormal(0, noise, shape), boxes


def boxes() -> None:
    """Time `TriCluster` on 2,000×12×10 with three boxes of 40×5×4."""
    header("Spread of the logarithms", "Noise", "Seconds", "Boxes", "Jaccard", "Capped")
    model = tc.TriCluster().fit(np.ones((5, 3, 3)))
    for spread, noise in [(1, 0.002), (0.2, 0.002), (1, 0.007), (0.03, 0.002)]:
        X, truth = products(np.random.default_rng(0), noise=noise, spread=spread)
        taken = seconds(partial(model.fit, X), 1, warm_up=False)
        found, capped = model.clusters_, "no" if model.converged_ else "yes"
        score = matched_jaccard(truth, found)
        row(spread, noise, f"{taken:.1f}", len(found), f"{score:.2f}", capped)


def shuffled(rng, length: int, count: int) -> np.ndarray:
    """Return the labels of equal groups, in a random order."""
    return rng.permutation(np.arange(length) % count)


def correlated(rng):
    """Few correlated components, in strong noise."""
    data = make_correlated(noise=5, random_state=rng)
    return data.tensor, data.labels


def checkerboard(rng):
    """Constant blocks, in strong noise."""
    data = make_block_model((40, 40, 40), 5, noise=7, random_state=rng)
    return data.tensor, data.labels


def network(rng):
    """Three-way links among nodes whose degrees differ widely."""
    z, degrees = shuffled(rng, 60, 4), rng.lognormal(0, 0.6, 60)
    rates = 0.02 + 0.1 * np.einsum("ij,jk->ijk", np.eye(4), np.eye(4))
    chances = rates[np.ix_(z, z, z)] * np.einsum("i,j,k", degrees, degrees, degrees)
    return 1.0 * (rng.random(chances.shape) < chances), [z] * 3


def counts(rng):
    """Sparse counts, whose row and column totals differ widely."""
    z, w = shuffled(rng, 100, 4), shuffled(rng, 60, 3)
    totals = np.outer(rng.lognormal(0, 0.8, 100), rng.lognormal(0, 0.8, 60))
    rates = rng.lognormal(-1, 0.4, (4, 3, 5))[np.ix_(z, w)] * totals[..., None]
    return 1.0 * rng.poisson(rates), [z, w]


def curves(rng):
    """Two groups, drawn out along curves."""
    z = shuffled(rng, 120, 2)
    along = rng.uniform(0, np.pi, len(z))
    points = np.c_[np.cos(along) + z, (1 - 2 * z) * np.sin(along) + z / 4]
    patterns = np.einsum("ri,rj->rij", *rng.normal(size=(2, 2, 12)))
    return np.tensordot(points, patterns, 1) + 0.3 * rng.normal(size=(120, 12, 12)), [z]


def images(rng):
    """Noisy images whose groups share a few row and column patterns."""
    z, (u, v) = shuffled(rng, 200, 5), np.linalg.qr(rng.normal(size=(2, 30, 4)))[0]
    means = u @ rng.normal(size=(5, 4, 4)) @ v.T
    return means[z] + 1.2 * rng.normal(size=(200, 30, 30)), [z]


def partitions() -> None:
    """Score the first mode's groups, with the counts given."""
    header("Data", *PARTITIONERS)
    for make in (correlated, checkerboard, network, counts, curves, images):
        scores = np.zeros((N_SEEDS, len(PARTITIONERS)))
        for seed in range(N_SEEDS):
            X, labels = make(np.random.default_rng(seed))
            for place, (name, new) in enumerate(PARTITIONERS.items()):
                known = [z.max() + 1 for z in labels[: MOST_MODES.get(name)]]
                model = new(n_clusters=known, modes=list(range(len(known))))
                scores[seed, place] = adjusted_rand_score(
                    labels[0], model.fit(X).labels_
                )
        row(
            make.__doc__.rstrip("."), *(f"{score:.2f}" for score in scores.mean(axis=0))
        )


def modules(rng):
    """Genes that rise or fall with a trait of the individuals, in some tissues."""
    X, found = rng.normal(size=(300, 40, 10)), []
    for genes in rng.permutation(300)[:90].reshape(3, -1):
        box = np.sort(genes), np.arange(40), np.sort(rng.permutation(10)[:4])
        signs = (rng.choice([-1, 1], len(items)) for items in box[:2])
        X[np.ix_(*box)] += np.einsum("i,j,k", *signs, rng.uniform(0.3, 0.6, 4))
        found.append(box)
    return X, found


def raised(rng):
    """Constant blocks, in noise."""
    data = make_planted_blocks((60, 12, 10), (10, 4, 3), (25, 20), random_state=rng)
    return data.tensor, data.blocks


def blocks() -> None:
    """Score the sets of items that each method finds, by the Jaccard index."""

    def members(X: np.ndarray) -> list:
        model = tc.MultiCluster(n_clusters=1).fit(X)
        signs = (mode.T for mode in model.members_)
        return [tuple(map(np.flatnonzero, term)) for term in zip(*signs, strict=True)]

    finders = {
        "block_pursuit": lambda X: tc.BlockPursuit().fit(X).clusters_,
        "multicluster": members,
        "tricluster": lambda X: tc.TriCluster().fit(X).clusters_,
    }
    header("Data", *finders)
    for title, make in [
        ("Constant blocks in noise", raised),
        ("Modules of both signs in noise", modules),
        ("Precise multiplicative boxes", partial(products, shape=(300, 12, 10))),
    ]:
        draws = [make(np.random.default_rng(seed)) for seed in range(N_SEEDS)]
        scores = (
            np.mean([matched_jaccard(truth, find(X)) for X, truth in draws])
            for find in finders.values()
        )
        row(title, *(f"{score:.2f}" for score in scores))


if __name__ == "__main__":
    warnings.simplefilter("ignore", tc.TensorClustWarning)
    parser = command_line(__doc__, coco, cube, tall, boxes, partitions, blocks)
    store(parser.parse_args().parts)
