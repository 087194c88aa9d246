"""MultiCluster's terms against worked examples, and its members against the truth."""

import numpy as np
import pytest
from helpers import as_lists
from scipy.stats import pearsonr

import tensorclust_nb as tc
from tensorclust_nb.methods.semi_nonnegative import semi_nonnegative_terms
from tensorclust_nb.tensor.algebra import cp_to_array
from tensorclust_nb.tensor.convert import as_tensor

pytestmark = pytest.mark.filterwarnings("error")


def test_each_term_lowers_the_residual_by_its_squared_weight():
    X = np.random.default_rng(0).normal(size=(9, 8, 7))
    fit = semi_nonnegative_terms(as_tensor(X), 2, 4, 500)
    residuals = [
        np.square(X - cp_to_array([f[:, :r] for f in fit.factors], fit.weights[:r])).sum()
        for r in range(5)
    ]
    assert np.allclose(-np.diff(residuals), fit.weights**2)
    assert fit.rss == pytest.approx(residuals[-1])
    assert fit.factors[2].min() >= 0 and fit.factors[1].sum(axis=0).min() >= 0
