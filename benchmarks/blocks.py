"""Measure the block finders and MCAM on planted data, and print Markdown tables.

    python benchmarks/blocks.py              # every table
    python benchmarks/blocks.py power noise  # some of them

Unless a row says otherwise, a tensor is 50×50×50 unit Gaussian noise, and a block has
10 items a side and Frobenius norm γ. All methods see the same seeded tensors.
"""

import warnings
from functools import partial
from itertools import product

import numpy as np
from common import command_line, table
from sklearn.metrics import adjusted_rand_score

import tensorclust_nb as tc
from tensorclust_nb.datasets import (
    make_bicluster,
    make_block_model,
    make_correlated,
    make_planted_blocks,
)
from tensorclust_nb.metrics import matched_jaccard, recovery_rate
from tensorclust_nb.msc.biclustering import ALGORITHMS

CUBE = (50, 50, 50)


def titled(title: str, columns: list, rows: dict) -> None:
    """Print a table whose first column holds the keys of `rows`."""
    print(f"\n{title}")
    table(["", *columns], ([name, *cells] for name, cells in rows.items()))


def planted(strength, seed: int) -> tuple:
    """Draw blocks that share no item."""
    data = make_planted_blocks(strength=strength, random_state=seed)
    return data.tensor, data.blocks


def touching(corner: tuple, strengths: tuple, seed: int) -> tuple:
    """Draw one block at the origin and another at `corner`."""
    X = np.random.default_rng(seed).normal(size=CUBE)
    blocks = [tuple(np.arange(i, i + 10) for i in at) for at in ((0, 0, 0), corner)]
    for block, strength in zip(blocks, strengths, strict=True):
        X[np.ix_(*block)] += strength / np.sqrt(1000)
    return X, blocks


def spoiled(fault: str, seed: int) -> tuple:
    """Draw a block of γ = 50 among slice offsets, or with cells missing."""
    (X, blocks), rng = planted(50, seed), np.random.default_rng([seed, 1])
    if fault == "offsets":
        return X + rng.normal(0, 0.3, (50, 1, 1)), blocks
    return np.where(rng.random(CUBE) < 0.3, np.nan, X), blocks


def recovery(model, draws: list, counted: bool = True) -> str:
    """Return the mean Jaccard index, and how often the number of blocks is right."""
    if not isinstance(model, tc.BlockPursuit) and np.isnan(draws[0][0]).any():
        return "refuses"
    found = [(truth, model.fit(X).clusters_) for X, truth in draws]
    score = f"{np.mean([matched_jaccard(*pair) for pair in found]):.3f}"
    right = sum(len(truth) == len(blocks) for truth, blocks in found)
    return f"{score} ({right})" if counted else score


def power(seeds: int) -> None:
    """Print the recovery of one block against its strength."""
    models = {
        "MSC": tc.MSC(),
        "MSC, tracy_widom": tc.MSC(selection="tracy_widom"),
        "MSC as published": tc.MSC(epsilon=0.0006, alpha=None),
        "BlockPursuit": tc.BlockPursuit(),
        "robust": tc.BlockPursuit(robust=True),
    }
    rows = {}
    for strength in (15, 18, 21, 35, 46, 80):
        draws = [planted(strength, seed) for seed in range(seeds)]
        rows[f"γ = {strength}"] = [recovery(m, draws, False) for m in models.values()]
    titled(f"One block: mean Jaccard index over {seeds} tensors", [*models], rows)


def several(seeds: int) -> None:
    """Print the recovery of several blocks, and of one in spoiled data."""
    models = {
        "MSC, recursive": tc.MSC(max_clusters=5),
        "MSCDBSCAN": tc.MSCDBSCAN(),
        "BlockPursuit": tc.BlockPursuit(),
    }
    cases = {
        "γ = 30, 30, 30": partial(planted, [30, 30, 30]),
        "γ = 80, 80": partial(planted, [80, 80]),
        "γ = 150, 80, 50": partial(planted, [150, 80, 50]),
        "80, 60, half overlapping": partial(touching, (5, 5, 5), (80, 60)),
        "80, 80, one set shared": partial(touching, (0, 10, 10), (80, 80)),
        "80, 60, two sets shared": partial(touching, (0, 0, 10), (80, 60)),
        "50, slice offsets of sd 0.3": partial(spoiled, "offsets"),
        "50, 30% missing": partial(spoiled, "gaps"),
    }
    rows = {}
    for name, draw in cases.items():
        draws = [draw(seed) for seed in range(seeds)]
        rows[name] = [recovery(model, draws) for model in models.values()]
    title = f"Mean Jaccard index (and tensors with the right count, of {seeds})"
    titled(title, [*models], rows)


def uneven(rng: np.random.Generator, modes: int, factor: float) -> np.ndarray:
    """Draw noise whose slices are scaled by up to `factor` either way."""
    X = rng.normal(size=CUBE)
    for mode in range(modes):
        X *= factor ** rng.uniform(-1, 1, (50,) + (1,) * (2 - mode))
    return X


def noise(seeds: int) -> None:
    """Print how often a block is reported where there is none."""
    models = {
        "MSC": tc.MSC(),
        "BlockPursuit": tc.BlockPursuit(),
        "robust": tc.BlockPursuit(robust=True),
    }
    kinds = {
        "Gaussian": (20, lambda rng: rng.normal(size=CUBE)),
        "Gaussian, 8×8×8": (20, lambda rng: rng.normal(size=(8, 8, 8))),
        "Student's t3": (5, lambda rng: rng.standard_t(3, CUBE)),
        "scales ×2, one mode": (5, partial(uneven, modes=1, factor=2)),
        "scales ×1.5, all modes": (5, partial(uneven, modes=3, factor=1.5)),
        "0/1 with 2% ones": (5, lambda rng: rng.random(CUBE) < 0.02),
    }
    rows = {}
    for name, (multiple, draw) in kinds.items():
        count, alarms = multiple * seeds, np.zeros((len(models), 2), int)
        for seed in range(count):
            X = draw(np.random.default_rng(seed))
            for tally, model in zip(alarms, models.values(), strict=True):
                with warnings.catch_warnings(record=True, action="always") as caught:
                    tally += bool(model.fit(X).clusters_) * np.array([1, not caught])
        rows[name] = [count, *(f"{total} ({silent})" for total, silent in alarms)]
    title = "No block: tensors with a false one (and those of them with no warning)"
    titled(title, ["Tensors", *models], rows)


def scales(rng: np.random.Generator, shape: tuple, *modes: int) -> np.ndarray:
    """Draw a log-normal scale for each combination of the items of some modes."""
    return rng.lognormal(size=[n if k in modes else 1 for k, n in enumerate(shape)])


NULLS = {
    "Gaussian": lambda rng, s: rng.normal(size=s),
    "Student's t3": lambda rng, s: rng.standard_t(3, s),
    "Poisson, rate 1": lambda rng, s: rng.poisson(1, s),
    "Poisson, a rate per feature": lambda rng, s: rng.poisson(scales(rng, s, 1), s),
    "a scale per slice": lambda rng, s: rng.normal(size=s) * scales(rng, s, 0),
    "a scale per feature": lambda rng, s: rng.normal(size=s) * scales(rng, s, 2),
    "a scale per fibre": lambda rng, s: rng.normal(size=s) * scales(rng, s, 1, 2),
}


def false_blocks(model, shapes: list, count: int) -> None:
    """Print a finder's false blocks under each null; every other draw gains 100."""
    rows = {name: [] for name in NULLS}
    for (name, draw), shape in product(NULLS.items(), shapes):
        draws = (
            draw(np.random.default_rng(s), shape) + 100 * (s % 2) for s in range(count)
        )
        rows[name].append(sum(bool(model.fit(X).clusters_) for X in draws))
    title = f"{type(model).__name__}: tensors of noise with a false block, of {count}"
    titled(title, ["×".join(map(str, shape)) for shape in shapes], rows)


def calibration(seeds: int) -> None:
    """Print the false blocks of the finders that test ranks, and of TriCluster."""
    shapes = [(8, 8, 8), (20, 20, 20), (100, 12, 6)]
    false_blocks(tc.MSC(), [*shapes, (40, 30, 20)], 10 * seeds)
    false_blocks(tc.TensorBiclustering(), shapes, 10 * seeds)
    noise = np.random.default_rng(0).normal(100, 1, (10 * seeds, 40, 8, 6))
    boxes = sum(bool(tc.TriCluster().fit(X).clusters_) for X in noise)
    print(f"\nTriCluster(): {boxes} of {len(noise)} tensors of 100 + noise have a box")


def hidden(seeds: int) -> None:
    """Print the recovery of one block in noise that is not Gaussian."""
    kinds = {
        "Student's t3": lambda rng: rng.standard_t(3, CUBE) / np.sqrt(3),
        "Poisson, rate 1": lambda rng: rng.poisson(1, CUBE),
        "scales ×2, one mode": partial(uneven, modes=1, factor=2),
    }
    models = {"MSC": tc.MSC(), "MSC, no test": tc.MSC(alpha=None)}
    rows = {}
    for name, draw in kinds.items():
        made = (make_planted_blocks(noise=0, random_state=s) for s in range(seeds))
        draws = [
            (data.signal + draw(np.random.default_rng([seed, 1])), data.blocks)
            for seed, data in enumerate(made)
        ]
        rows[name] = [recovery(model, draws, False) for model in models.values()]
    titled(
        f"One block of γ = 80: mean Jaccard index over {seeds} tensors", [*models], rows
    )


def biclustering(seeds: int) -> None:
    """Print the recovery rates under Feizi, Javadi and Tse's two noise models."""
    rows = {}
    for noise_model in (1, 2):
        rates = np.zeros(len(ALGORITHMS))
        for seed in range(seeds):
            data = make_bicluster(noise_model=noise_model, random_state=seed)
            for k, name in enumerate(ALGORITHMS):
                (block,) = tc.TensorBiclustering(40, name).fit(data.tensor).clusters_
                rates[k] += recovery_rate(data.blocks[0][:2], block[:2]) / seeds
        rows[f"noise model {noise_model}"] = [f"{rate:.3f}" for rate in rates]
    title = f"200×200×50, 40×40 bicluster: recovery over {seeds} tensors (chance 0.2)"
    titled(title, [*ALGORITHMS], rows)


def diagonal(random_state: int) -> tuple:
    """Draw four blocks of γ = 55; with the rest, they make five groups a mode."""
    X, blocks = planted([55] * 4, random_state)
    labels = np.zeros((3, 50), int)
    for group, block in enumerate(blocks, 1):
        np.put_along_axis(labels, np.array(block), group, axis=1)
    return X, labels


def mcam(seeds: int) -> None:
    """Print how well MCAM recovers planted partitions."""

    def draws(make):
        made = (make(random_state=seed) for seed in range(seeds))
        return [(data.tensor, data.labels) for data in made]

    cases = {
        "four blocks and a background": [diagonal(seed) for seed in range(seeds)],
        "make_block_model()": draws(make_block_model),
        "make_correlated()": draws(make_correlated),
    }
    models = {
        "no count": lambda counts: tc.MCAM(),
        "true counts": tc.MCAM,
        "true counts, as published": partial(
            tc.MCAM, columns="unit", clusterer="spectral"
        ),
    }
    rows = {name: [] for name in cases}
    for name, tensors in cases.items():
        for make in models.values():
            scores = []
            for X, labels in tensors:
                model = make([len(set(z)) for z in labels]).fit(X)
                scores += map(adjusted_rand_score, labels, model.mode_labels_)
            rows[name].append(f"{np.mean(scores):.3f}")
    titled(f"MCAM: mean adjusted Rand index over {seeds} tensors", [*models], rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore", tc.TensorClustWarning)
    parts = power, several, noise, calibration, hidden, biclustering, mcam
    parser = command_line(__doc__, *parts)
    parser.add_argument("--seeds", type=int, default=20)
    options = parser.parse_args()
    for part in options.parts:
        part(options.seeds)
