"""Time the default fit on the real tensors, beside the UMAP recipe and pyttb."""

from functools import partial
from statistics import median

from common import header, in_turns, row, seconds
from labelled import FIRST, Labelled, labelled, pyttb_recipe, umap_recipe

import tensorclust_nb as tc


def default(data: Labelled, seed: int):
    """Return the labels of `tc.cluster`, which is told only the mode."""
    return tc.cluster(data.X, modes=data.mode, random_state=seed).labels_


def real() -> None:
    """Time the real tensors. The peers are told the count, and all are warmed up."""
    header(
        *("Tensor", "Cells", "Ours, s", "ARI", "UMAP, s", "ARI", "pyttb, s", "ARI"),
        *("Ours ÷ UMAP", "Ours ÷ pyttb"),
    )
    table = []
    for data in (data for data in labelled() if data.name not in FIRST):
        recipes = default, partial(umap_recipe, n_epochs=200), pyttb_recipe
        runs = [partial(recipe, data, 0) for recipe in recipes]
        scores = [data.score(run()) for run in runs]
        times = in_turns([partial(seconds, run, 1, False) for run in runs], 3)
        pairs = [value for pair in zip(times, scores, strict=True) for value in pair]
        table.append([*pairs, times[0] / times[1], times[0] / times[2]])
        row(data.name, f"{data.X.size:,}", *(f"{value:.2f}" for value in table[-1]))
    if table:
        medians = (f"{median(column):.2f}" for column in zip(*table, strict=True))
        row("Median", "", *medians)
        worst = (f"{max(column):.2f}" for column in [*zip(*table, strict=True)][-2:])
        row("Worst", *[""] * 7, *worst)
