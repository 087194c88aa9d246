"""Check that the default fit is right and repeatable, and print Markdown tables.

python benchmarks/default_fit.py         # every table
python benchmarks/default_fit.py stages  # or plain, repeats, gaps
"""

import warnings
from contextlib import nullcontext
from unittest.mock import patch

import numpy as np
import pandas as pd
from common import command_line, table
from joblib import Parallel, delayed
from labelled import labelled
from plain_problems import TRAITS, plain_problem
from sklearn.metrics import adjusted_rand_score

import tensorclust_nb as tc

FIRST_SEED = 10_000  # Lower seeds are the tests'.
STAGE = "tensorclust_nb.partition."


def each(work, items) -> list:
    """Return `work(item)` for each item, without warnings, on all the cores."""

    def run(item):
        with warnings.catch_warnings(action="ignore"):
            return work(item)

    return Parallel(-1, max_nbytes=None)(map(delayed(run), items))


def labels(X, mode=0, **options) -> np.ndarray:
    """Return the default method's labels."""
    return tc.cluster(X, modes=mode, n_resamples=0, n_jobs=1, **options).labels_


def is_solved(seed: int, **options) -> bool:
    """Tell whether a plain problem gets its count, and an ARI over 0.95."""
    X, truth, _ = plain_problem(seed)
    found, truth = labels(X, **options)[truth >= 0], truth[truth >= 0]
    if found.max() != truth.max() or np.mean(found < 0) > 0.05:
        return False
    return not truth.any() or adjusted_rand_score(truth, found) > 0.95


def plain() -> None:
    """Give the share of 300 plain problems that are solved, by trait."""
    seeds = range(FIRST_SEED, FIRST_SEED + 300)
    rows = pd.DataFrame([plain_problem(seed)[2] for seed in seeds])
    rows = rows.assign(right=each(is_solved, seeds), grouped=np.array(seeds) % 2)
    shares = [["all", "", *rows.groupby("grouped").right.mean()[::-1]]]
    for trait in TRAITS:
        by_kind = rows.pivot_table("right", trait, "grouped")
        shares += [[trait, kind, *row[::-1]] for kind, row in by_kind.iterrows()]
    cells = ([a, b, f"{c:.0%}", f"{d:.0%}"] for a, b, c, d in shares)
    table(["Trait", "Kind", "With groups", "Without"], cells)


def repeats() -> None:
    """Compare each real tensor's answer with that of a changed copy."""

    def agreements(data):
        first, n = labels(data.X, data.mode), len(data.truth)

        def again(items, **options):
            found = labels(data.X.take(items, data.mode), data.mode, **options)
            return adjusted_rand_score(first[items], found)

        orders = [np.random.default_rng(seed).permutation(n) for seed in range(11, 14)]
        fewer = [again(np.sort(order[max(round(n / 20), 1) :])) for order in orders]
        return again(orders[0]), again(np.arange(n), random_state=1), np.mean(fewer)

    means = np.mean(each(agreements, labelled()), axis=0)
    names = ["Items reordered", "Another seed", "5% of the items dropped"]
    table(["", *names], [["Mean ARI with the first answer", *means.round(3)]])


def gaps() -> None:
    """Count the fits, of 15, that find groups in noise with a real tensor's gaps."""

    def count(data) -> int:
        def has_groups(seed):
            noise = np.random.default_rng(seed).normal(size=data.X.shape)
            X = np.where(np.isnan(data.X), np.nan, noise)
            return labels(X, data.mode).max() > 0

        return sum(each(has_groups, range(15)))

    gappy = [data for data in labelled() if np.isnan(data.X).any()]
    table([data.name for data in gappy], [[count(data) for data in gappy]])


def stages() -> None:
    """Take each stage out of the default fit in turn, or add fusion."""
    changes = {
        "The default": ({}, None),
        "Without the CP view": (
            {},
            ("coordinates._leaves_white_noise", lambda *_: False),
        ),
        "Without setting copies aside": (
            {},
            ("coordinates.originals", lambda scores: np.arange(len(scores))),
        ),
        "Without the mixture": ({}, ("evidence._explanation", lambda *_, **__: None)),
        "Without the consensus": ({}, ("evidence.majority", lambda z: z[len(z) // 2])),
        "Cells as given only": ({"representation": "raw"}, None),
        "With fusion": ({"lam": "discrepancy"}, None),
    }

    def row(name: str) -> list[str]:
        options, swap = changes[name]

        def changed(work):
            def run(item):
                with patch(STAGE + swap[0], swap[1]) if swap else nullcontext():
                    return work(item)

            return run

        seeds = range(FIRST_SEED, FIRST_SEED + 60)
        solved = each(changed(lambda seed: is_solved(seed, **options)), seeds)
        score = changed(lambda data: data.score(labels(data.X, data.mode, **options)))
        shares = (f"{np.mean(solved[start::2]):.0%}" for start in (1, 0))
        return [name, *shares, f"{np.mean(each(score, labelled())):.3f}"]

    names = ["Plain, with groups", "Plain, without", "Real tensors: ARI"]
    table(["Fit", *names], map(row, changes))


if __name__ == "__main__":
    for part in command_line(__doc__, plain, repeats, gaps, stages).parse_args().parts:
        part()
