"""The estimators keep scikit-learn's conventions."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from helpers import planted
from sklearn import config_context
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import estimator_checks, get_tags

import tensorclust_nb as tc
from tensorclust_nb.estimators.registry import METHODS, estimator_class

pytestmark = pytest.mark.filterwarnings("ignore::tensorclust_nb.TensorClustWarning")

# The checks fit each estimator some fifty times, so the searches are kept short.
BRIEF = {"modes": 0, "n_resamples": 0, "n_init": 1, "max_rank": 3, "max_clusters": 5}


def worded_otherwise(estimator):
    """The checks that want scikit-learn's very words in an error."""
    checks = [
        "check_complex_data",
        "check_dtype_object",
        "check_estimators_empty_data_messages",
    ]
    if hasattr(estimator, "predict"):
        checks += ["check_fit2d_predict1d", "check_n_features_in_after_fitting"]
    return dict.fromkeys(checks, "the input is refused, in terms of modes")


def brief(method):
    model = estimator_class(method)()
    return model.set_params(**{k: BRIEF[k] for k in BRIEF if k in model.get_params()})


ESTIMATORS = [brief(method) for method in METHODS]


@estimator_checks.parametrize_with_checks(
    [model for model in ESTIMATORS if get_tags(model).input_tags.two_d_array],
    expected_failed_checks=worded_otherwise,
)
def test_an_estimator_of_matrices_passes_the_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "check",
    [
        "check_estimator_cloneable",
        "check_estimator_repr",
        "check_no_attributes_set_in_init",
        "check_parameters_default_constructible",
        "check_do_not_raise_errors_in_init_or_set_params",
        "check_get_params_invariance",
        "check_set_params",
        "check_mixin_order",
        "check_valid_tag_types",
    ],
)
@pytest.mark.parametrize(
    "estimator",
    [model for model in ESTIMATORS if not get_tags(model).input_tags.two_d_array],
    ids=lambda model: type(model).__name__,
)
def test_any_other_passes_those_that_need_no_matrix(estimator, check):
    getattr(estimator_checks, check)(type(estimator).__name__, estimator)


@pytest.mark.parametrize(
    "check",
    [
        "check_get_feature_names_out_error",
        "check_transformer_get_feature_names_out",
        "check_set_output_transform",
        "check_set_output_transform_pandas",
        "check_global_output_transform_pandas",
    ],
)
def test_the_checks_of_named_output(check):
    getattr(estimator_checks, check)("FusedOrthALS", brief("fused_orth_als"))


NAMES = {"site": list("abcdefghijkl"), "gene": list("mnopqrstuv"), "day": range(8)}
X = xr.DataArray(planted()[0], NAMES, list(NAMES))


@pytest.mark.parametrize("mode", NAMES)
def test_a_frame_is_indexed_by_the_slices_in_any_layout(mode):
    model = tc.cluster(X)
    rows, labels = model.transform(X, mode), model.predict(X, mode)
    model.set_output(transform="pandas")
    for layout in (X, X.T, X.to_series(), X.to_series().unstack("gene")):
        frame = model.transform(layout, mode)
        assert frame.index.tolist() == list(NAMES[mode])
        assert np.allclose(frame, rows)
        assert np.array_equal(model.predict(layout, mode), labels)


def test_a_pipeline_passes_the_names_on():
    pipeline = make_pipeline(tc.FusedOrthALS(modes=0), StandardScaler())
    with pytest.raises(NotFittedError):
        pipeline[0].get_feature_names_out()
    frame = clone(pipeline.set_output(transform="pandas")).fit_transform(X)
    assert frame.index.tolist() == NAMES["site"]
    assert list(frame) == list(pipeline.fit(X).get_feature_names_out())
    assert frame.columns[0] == "fusedorthals0"
    with config_context(transform_output="pandas"):
        assert isinstance(tc.cluster(X).transform(X[0]), pd.DataFrame)
