import warnings
from functools import cache

import numpy as np
import pytest
import xarray as xr
from helpers import planted
from matplotlib.figure import Figure

import tensorclust_nb as tc
from tensorclust_nb.estimators.registry import METHODS

CELLS, _ = planted()
X = xr.DataArray(CELLS, {"site": ["$\\bad{$", *"abcdefghijk"]}, ["site", "gene", "day"])
BLOCKS = tc.datasets.make_planted_blocks((14, 12, 10), 4, 60, random_state=0).tensor


@cache
def model():
    return tc.cluster(X)


def draw(plot, *arguments, **options):
    ax = Figure().subplots()
    assert plot(*arguments, ax=ax, **options) is ax
    ax.figure.draw_without_rendering()
    return ax


def test_the_heatmap_holds_the_sorted_means():
    ax = draw(tc.plots.heatmap, model(), X)
    rows, columns = (np.argsort(z, kind="stable") for z in model().mode_labels_[:2])
    days = model().mode_labels_[2]
    panels = [CELLS[rows][:, columns][..., days == k].mean(2) for k in np.unique(days)]
    np.testing.assert_allclose(ax.images[0].get_array(), np.hstack(panels))
    names = [label.get_text().replace("\\$", "$") for label in ax.get_yticklabels()]
    assert names == X.site.values[rows].tolist()


def test_profiles_hold_each_clusters_means():
    ax = draw(tc.plots.profiles, model(), X, "day", along="gene")
    genes, days = model().mode_labels_[1:]
    for k, line in enumerate(ax.lines):
        means = CELLS[..., days == k].mean((0, 2))[np.argsort(genes, kind="stable")]
        np.testing.assert_allclose(line.get_ydata(), means)
    assert len(ax.lines) == 2


def test_the_mean_slices_are_side_by_side():
    sheet = draw(tc.plots.mean_slices, model(), X).images[0].get_array()
    means = [CELLS[model().labels_ == k].mean(0) for k in range(3)]
    np.testing.assert_allclose(sheet.compressed(), np.hstack(means).ravel())
    ax = draw(tc.plots.mean_slices, model(), X, "gene")
    assert [label.get_text() for label in ax.get_yticklabels()][1:] == list(
        "abcdefghijk"
    )


def test_the_models_own_plots():
    fit = model()
    assert draw(tc.plots.factors, fit, "gene").images[0].get_array().shape == (
        10,
        fit.rank_,
    )
    assert len(draw(tc.plots.embedding, fit).collections[0].get_offsets()) == 12
    assert (
        len(draw(tc.plots.hierarchy, fit).get_yticks()) == fit.hierarchies_[0].n_leaves
    )
    assert len(draw(tc.plots.fusion_path, fit).collections[0].get_segments()) == 12
    chosen = draw(tc.plots.selection, fit, "count", "gene").lines[1]
    assert chosen.get_xdata()[0] == fit.n_clusters_[1]


def test_mscs_plots():
    fit = tc.MSC().fit(BLOCKS)
    block = np.ix_(fit.clusters_[0][0], fit.clusters_[0][0])
    corner = draw(tc.plots.similarity, fit).images[0].get_array()[:4, :4]
    np.testing.assert_allclose(corner, fit.similarities_[0][block])
    assert draw(tc.plots.scores, fit).lines[0].get_ydata()[0] == fit.thresholds_[0]
    with pytest.raises(ValueError, match="needs embeddings_, which this MSC"):
        tc.plots.embedding(fit)


def test_a_long_mode_of_a_four_way_tensor_is_thinned():
    cells = tc.datasets.make_planted_blocks(
        (5000, 4, 4, 4), 2, 40, random_state=0
    ).tensor
    fit = tc.BlockPursuit().fit(cells)
    ax = draw(tc.plots.heatmap, fit, cells)
    assert "of 5,000 shown" in ax.get_ylabel()
    assert ax.images[0].get_array()[:2].max() > 8  # The two members are still there.


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "cells", [BLOCKS, np.ones((5, 4, 3))], ids=["block", "constant"]
)
def test_every_method_has_a_report(tmp_path, monkeypatch, method, cells):
    monkeypatch.setattr(Figure, "savefig", lambda *_, **__: None)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", tc.TensorClustWarning)
        fit = tc.cluster(cells, method=method)
    tc.write_report(fit, cells, tmp_path / "report.html", cautions=["Take <care>"])
    html = (tmp_path / "report.html").read_text("utf-8")
    assert METHODS[method].estimator in html
    assert "Take &lt;care&gt;" in html
