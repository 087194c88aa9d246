"""The reported components are the planted ones, and say how well they replicate."""

import numpy as np
import pytest
from helpers import real_file
from scipy.optimize import linear_sum_assignment

import tensorclust_nb as tc

pytestmark = pytest.mark.filterwarnings("ignore::tensorclust_nb.TensorClustWarning")


def planted(seed, noise=0.2):
    rng = np.random.default_rng(seed)
    rank = int(rng.integers(2, 6))
    factors = [rng.normal(size=(n, rank)) for n in rng.integers(15, 35, 3)]
    X = np.einsum("ir,jr,kr->ijk", *factors)
    return X + noise * X.std() * rng.normal(size=X.shape), factors, rng


def congruence(model, factors):
    units = [factor / np.linalg.norm(factor, axis=0) for factor in factors]
    pairs = zip(model.factors_, units, strict=True)
    table = np.abs(np.prod([ours.T @ theirs for ours, theirs in pairs], axis=0))
    return table[linear_sum_assignment(table, maximize=True)].min()


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("count", "value"), [(0, 0), (3, -999), (100, -999), (4, 40)])
def test_wild_cells_leave_the_rank_and_the_factors_alone(seed, count, value):
    X, factors, rng = planted(seed)
    X.flat[rng.choice(X.size, count, replace=False)] = value
    model = tc.cluster(X, modes=0, n_resamples=0)
    assert model.rank_ == factors[0].shape[1]
    assert congruence(model, factors) > 0.99
    assert model.replicability_.min() > 0.95


@pytest.mark.parametrize("options", [{}, {"nonnegative": True}])
def test_wild_cells_stay_out_of_a_given_rank(options):
    rng = np.random.default_rng(0)
    factors = [rng.random((n, 3)) ** 3 for n in (30, 20, 15)]
    X = np.einsum("ir,jr,kr->ijk", *factors) + 0.01 * rng.normal(size=(30, 20, 15))
    X[1, 2, 3] = X[9, 8, 7] = 999
    assert congruence(tc.cluster(X, modes=0, rank=3, **options), factors) > 0.99


def test_components_of_noise_do_not_replicate():
    X, factors, rng = planted(0)
    X[rng.random(X.shape) < 0.3] = np.nan
    rank = factors[0].shape[1]
    scores = tc.cluster(X, modes=0, rank=rank + 2).replicability_
    assert scores[:rank].min() > 0.95
    assert scores[rank:].max() < 0.85


def test_replicability_is_saved(tmp_path):
    model = tc.cluster(planted(1)[0], modes=0)
    model.save(tmp_path / "model")
    assert np.array_equal(
        tc.load(tmp_path / "model").replicability_, model.replicability_
    )


@pytest.mark.parametrize(
    ("name", "ranks"), [("aminoacids", [3]), ("dorrit", [4, 5, 6])]
)
def test_fluorescence_has_as_many_components_as_compounds(name, ranks):
    X = tc.read_tensor(real_file(f"{name}.mat"))
    assert tc.cluster(X, modes=0).rank_ in ranks
