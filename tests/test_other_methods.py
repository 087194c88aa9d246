"""What every method beside the default must do: gaps, levels, files and `compare`."""

import warnings

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from helpers import planted, same_partitions
from scipy.signal import lfilter

import tensorclust_nb as tc
from tensorclust_nb.cli import main
from tensorclust_nb.estimators.registry import estimator_class

P, TRUTH = planted()
PARTITIONERS = {
    "coco": tc.ConvexCoClustering,
    "tlbm": tc.TensorLatentBlockModel,
    "heterogeneous_tucker": tc.HeterogeneousTucker,
    "multicluster": tc.MultiCluster,
    "tbm": tc.TensorBlockModel,
    "degrees": lambda: tc.TensorBlockModel(degree_corrected=True),
}
pytestmark = pytest.mark.filterwarnings("error")


def is_right(model, truth=TRUTH):
    pairs = [(model.mode_labels_[k], truth[k]) for k in model.modes_]
    return same_partitions(*zip(*pairs, strict=True))


@pytest.mark.parametrize("name", PARTITIONERS)
def test_gaps_add_no_groups(name):
    for seed in range(3):
        X, truth = planted(seed=seed)
        X[np.random.default_rng(seed).random(X.shape) < 0.1] = np.nan
        assert is_right(PARTITIONERS[name]().fit(X), truth)


@pytest.mark.parametrize("name", ["coco", "heterogeneous_tucker"])
def test_a_missing_quarter_is_not_taken_for_a_group(name):
    X = P.copy()
    X[:6, :5] = np.nan
    assert is_right(PARTITIONERS[name]().fit(X))


@pytest.mark.parametrize("name", ["coco", "tlbm", "tbm"])
def test_block_means_keep_their_digits_on_a_high_level(name):
    model = PARTITIONERS[name]().fit(P + 1e9)
    assert is_right(model)
    assert model.rss_ == pytest.approx(np.square(P + 1e9 - model.reconstruct()).sum())


@pytest.mark.parametrize("name", ["heterogeneous_tucker", "multicluster", "degrees"])
def test_products_warn_of_a_high_level(name):
    with pytest.warns(tc.TensorClustWarning) as caught:
        PARTITIONERS[name]().fit(P + 1e9)
    assert "Subtract its mean" in str(caught[0].message)


def without_groups(shape=(40, 12, 10)):
    """Heavy tails, drift, rare events, unequal units, and one cloud of low rank."""
    rng = np.random.default_rng(0)
    yield rng.standard_t(3, shape)
    yield lfilter([1], [1, -0.8], rng.normal(size=shape))
    yield rng.random(shape) < 0.02
    yield rng.normal(size=shape) * rng.lognormal(size=(shape[1], 1))
    factors = (rng.normal(size=(length, 2)) for length in shape)
    yield np.einsum("ir,jr,kr", *factors) + rng.normal(size=shape)


@pytest.mark.parametrize("name", [*PARTITIONERS, "cp_kmeans", "dtc", "mcam"])
def test_data_without_groups_gives_one_group_or_a_warning(name):
    warnings.simplefilter("ignore", tc.TensorClustWarning)
    new, silent = PARTITIONERS.get(name) or estimator_class(name), 0
    for X in without_groups():
        model = new().set_params(modes=0).fit(X)
        warned = any("no split was detected" in text for text in model.warnings_)
        assert warned == (model.n_clusters_[0] > 1 and model.group_p_values_[0] > 0.05)
        silent += model.n_clusters_[0] > 1 and not warned
    assert silent <= 1  # The test errs once in twenty.


def test_only_a_count_that_the_method_chose_is_tested():
    p_values = tc.cluster(P, "tbm", n_clusters=["auto", 2, "auto"]).group_p_values_
    assert p_values[1] is None and max(p_values[::2]) < 0.05
    assert tc.cluster(P, "coco", lam=1).group_p_values_ == [None] * 3


def test_compare_takes_them_all():
    models = {name: new() for name, new in PARTITIONERS.items()}
    result = tc.compare(P, models | {"tricluster": "tricluster"})
    assert result.table["clusters: mode_0"].tolist() == [3] * 6 + [0]
    assert (result.agreement.loc["mode_0"].loc["coco", list(models)] == 1).all()


@pytest.mark.parametrize(
    ("arguments", "groups"),
    [
        ("coco", [3, 2, 2]),
        ("tlbm --modes day,site --set soft=false", [3, 2]),
        ("heterogeneous-tucker --modes gene --rank 3,2", [2]),
        ("multicluster --set nonnegative_mode=gene", [3, 2, 2]),
        ("tbm --set degree_corrected=true", [3, 2, 2]),
        ("tricluster --set min_sizes=4,5,4 --set max_spreads=1,1,none", None),
    ],
)
def test_the_command(arguments, groups, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)
    cells = P if groups else planted(noise=0)[0] + 1
    X = xr.DataArray(cells, dims=["site", "gene", "day"], name="level")
    X.to_series().to_csv("in.csv")
    assert main(["fit", "in.csv", "--out", "out", "--method", *arguments.split()]) == 0
    table, model = pd.read_csv("out/clusters.csv"), tc.load("out/model.tclust")
    assert table["cluster"].tolist() == model.to_frame()["cluster"].tolist()
    if groups:
        assert [n for n in model.n_clusters_ if n] == groups and is_right(model)
    else:
        assert model.n_covered_ == P.size
