"""Several blocks that share one mode."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from helpers import same_partitions

import tensorclust_nb as tc

TRUTH = np.arange(80) % 4
NAMES = np.array([f"p{k:02}" for k in range(80)])


def blocks(seed=0, strength=1):
    """One block parts the items by parity, and a small one in other units across it."""
    rng = np.random.default_rng(seed)
    rna = (
        rng.normal(size=(80, 6, 50)) + strength * rng.normal(size=(2, 6, 50))[TRUTH % 2]
    )
    labs = rng.normal(size=(80, 9)) + 4 * strength * rng.normal(size=(2, 9))[TRUTH // 2]
    coords = {"patient": NAMES, "cell": [*"abcdef"], "age": ("patient", TRUTH + 50)}
    return {
        "rna": xr.DataArray(rna, coords, ["patient", "cell", "gene"]),
        "labs": pd.DataFrame(1e4 * labs, pd.Index(NAMES, name="patient")),
        "noise": rng.normal(size=(80, 40, 30)),
    }


@pytest.fixture(scope="module")
def model():
    return tc.cluster(blocks(), modes="patient")


def test_groups_that_need_two_blocks_are_found(model):
    assert same_partitions([model.labels_], [TRUTH])
    weights = model.block_weights_
    assert sum(weights.values()) == pytest.approx(1)
    assert weights["noise"] < 0.05 < 0.4 < min(weights["rna"], weights["labs"])
    assert "Block 'rna' alone does not part the clusters" in str(model)
    assert "Block 'noise' alone parts none" in str(model)
    assert np.array_equal(model.covariates_[0]["age"], TRUTH + 50)


def test_items_are_matched_by_name_in_any_layout(model):
    study = blocks()
    study["labs"] = study["labs"].sample(frac=1, random_state=0).reset_index()
    study["rna"] = study["rna"].transpose("gene", "patient", "cell")
    assert np.array_equal(tc.cluster(study, modes="patient").labels_, model.labels_)


def test_a_dataset_is_its_variables():
    study = blocks()
    data = xr.Dataset({"rna": study["rna"], "labs": xr.DataArray(study["labs"])})
    assert same_partitions([tc.cluster(data).labels_], [TRUTH])


@pytest.mark.parametrize("seed", range(3))
def test_lacking_a_block_makes_no_group(seed):
    study = blocks(seed, strength=0)
    study["labs"] = study["labs"][20:]
    assert tc.cluster(study).n_clusters_[0] == 1


def test_an_item_that_lacks_a_block_is_as_sure_as_the_others_allow():
    study = blocks()
    study["labs"] = study["labs"][16:]
    model = tc.cluster(study)
    assert model.n_clusters_[0] == 4
    assert same_partitions([model.labels_[16:]], [TRUTH[16:]])
    parity = dict(zip(model.labels_[16:], TRUTH[16:] % 2, strict=True))
    assert [parity[k] for k in model.labels_[:16]] == [*TRUTH[:16] % 2]
    assert model.confidence_[0][:16].mean() < 0.8 < model.confidence_[0][16:].min()


@pytest.mark.filterwarnings("ignore::tensorclust_nb.TensorClustWarning")
def test_a_group_that_wholly_lacks_a_block_is_found():
    rng, truth = np.random.default_rng(0), np.arange(90) % 3
    shapes = (6, 8), (5, 9)
    a, b = (rng.normal(size=(90, *s)) + rng.normal(size=(3, *s))[truth] for s in shapes)
    b[truth == 2] = np.nan
    assert same_partitions([tc.cluster({"a": a, "b": b}).labels_], [truth])


def test_a_swapped_sample_is_named():
    study = blocks()
    study["twin"] = study["rna"] + np.random.default_rng(1).normal(size=(80, 6, 50))
    study["twin"][7] = study["rna"][8].values
    said = str(tc.cluster(study))
    assert "p07" in said[: said.index("members")]


def test_new_items_come_with_any_of_the_blocks(model, tmp_path):
    model.save(tmp_path / "model")
    study, loaded = blocks(), tc.load(tmp_path / "model")
    assert loaded.block_weights_ == model.block_weights_
    assert np.array_equal(loaded.predict(study), model.labels_)
    some = loaded.predict({"rna": study["rna"][:9, ::-1].transpose("cell", ...)})
    parity = dict(zip(model.labels_, TRUTH % 2, strict=True))
    assert [parity[k] for k in some] == [*TRUTH[:9] % 2]
    assert loaded.transform({"labs": study["labs"][:3]}).shape[0] == 3
    with pytest.raises(ValueError, match="'protein' was not fitted"):
        loaded.predict({"protein": study["rna"]})
    with pytest.raises(ValueError, match="'noise' has slices of shape"):
        loaded.predict({"noise": np.ones((3, 40, 29))})


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda labs: labs.rename_axis("donor"), "not the shared mode 'patient'"),
        (lambda labs: labs.rename(index=str.upper), "shares no item"),
        (lambda labs: labs.rename(index={"p01": "p00"}), "more than one .*p00"),
        (lambda labs: labs.astype(str), "real numbers"),
        (lambda labs: labs.to_numpy()[:70], "70 items without names"),
        (lambda labs: labs * np.nan, "has data for 0"),
        (lambda labs: labs * np.inf, "infinite"),
    ],
)
def test_a_bad_block_is_named_with_the_cause(change, cause):
    study = blocks()
    with pytest.raises(ValueError, match=cause) as error:
        tc.cluster(study | {"labs": change(study["labs"])}, modes="patient")
    assert "'labs'" in str(error.value)


def test_what_takes_no_blocks_says_so():
    with pytest.raises(ValueError, match="only the default method"):
        tc.cluster(blocks(), "tbm")
    with pytest.raises(ValueError, match="the one mode that the blocks share"):
        tc.cluster(blocks(), modes=["patient", "cell"])


@pytest.mark.parametrize("seed", range(3))
def test_items_that_share_only_a_block_of_noise_are_not_alike(seed):
    rng, truth = np.random.default_rng(seed), np.arange(300) % 4
    study = {
        name: rng.normal(size=(300, 6, 8)) + size * rng.normal(size=(4, 6, 8))[truth]
        for name, size in [("first", 2), ("second", 2), ("noise", 0)]
    }
    lacks = rng.integers(10, size=300)
    for b, block in enumerate(study.values()):
        block[lacks == b] = np.nan
    assert same_partitions([tc.cluster(study).labels_], [truth])
