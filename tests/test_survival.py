"""Censored follow-up, against lifelines."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from lifelines import CoxPHFitter, KaplanMeierFitter
from lifelines.statistics import multivariate_logrank_test

import tensorclust_nb as tc
from tensorclust_nb.cli import main

pytestmark = pytest.mark.filterwarnings("ignore:Starting with pandas")
RNG = np.random.default_rng(0)
GROUP = np.arange(90) % 3
DEATH, END = np.ceil(RNG.exponential(6 * 2.0**GROUP)), RNG.integers(1, 30, 90)
TIME, DIED = np.minimum(DEATH, END), DEATH <= END
OUTCOME = ("futime", "died")
X = xr.DataArray(
    RNG.normal(size=(90, 6)) + 6 * np.eye(3, 6)[GROUP],
    {
        "patient": [f"p{k:02}" for k in range(90)],
        "futime": ("patient", TIME),
        "died": ("patient", DIED),
        "age": ("patient", RNG.normal(60, 9, 90)),
    },
    ["patient", "lab"],
)


@pytest.fixture(scope="module")
def model():
    return tc.CPKMeans(rank=3, n_clusters=3, modes=0).fit(X)


def given(model, time=TIME, event=DIED, name="died", *value):
    return model.associate({"t": time, name: event}, survival=("t", name, *value))


def cox(time, event, labels):
    frame = pd.get_dummies(labels, drop_first=True, dtype=float).rename(columns=str)
    return CoxPHFitter().fit(frame.assign(t=time, e=event), "t", "e").summary


def test_the_test_and_the_ratios_are_those_of_lifelines(model):
    table, labels = model.associate(survival=OUTCOME), model.labels_
    ratios = ["cluster 1 against 0", "cluster 2 against 0"]
    assert list(table.index) == ["survival", *ratios, "age"]
    expected = multivariate_logrank_test(TIME, labels, DIED).p_value
    assert table.loc["survival", "p_value"] == pytest.approx(expected)
    theirs = ["exp(coef)", "exp(coef) lower 95%", "exp(coef) upper 95%", "p"]
    ours = table.loc[ratios, ["effect_size", "low", "high", "p_value"]]
    assert np.allclose(ours, cox(TIME, DIED, labels)[theirs], rtol=1e-3)
    for k in range(3):
        curve = KaplanMeierFitter().fit(TIME[labels == k], DIED[labels == k])
        median = np.nan_to_num(table.loc["survival", f"cluster {k}"], nan=np.inf)
        assert median == curve.median_survival_time_


def test_curves_and_numbers_at_risk_are_those_of_lifelines(model):
    ax = tc.plots.survival(model, OUTCOME)
    written = [int(t.get_text()) for t in ax.texts if t.xycoords[0] == "data"]
    ticks = [t for t in ax.get_xticks() if 0 <= t <= ax.get_xlim()[1]]
    at_risk = []
    for k, line in enumerate(ax.lines):
        own = model.labels_ == k
        curve = KaplanMeierFitter().fit(TIME[own], DIED[own])
        assert np.allclose(line.get_ydata(), curve.predict(line.get_xdata()))
        at_risk += [curve.event_table["removed"].loc[t:].sum() for t in ticks]
    assert len(ax.lines) == 3 and written == at_risk
    plt.close()


@pytest.mark.parametrize(
    ("no", "yes", "value"),
    [
        (0, 1, ()),
        ("Alive", "Dead", ()),
        ("no", "yes", ()),
        ("0:LIVING", "1:DECEASED", ()),
        (1, 2, (2,)),
        (1, 0, (0,)),
        ("well", "ill", ("ill",)),
    ],
)
def test_every_coding_of_the_event_gives_one_answer(model, no, yes, value):
    found = given(model, TIME, np.where(DIED, yes, no), "status", *value)
    pd.testing.assert_frame_equal(found, given(model))


@pytest.mark.parametrize(
    ("time", "event", "name", "message"),
    [
        (TIME, np.where(DIED, 2, GROUP % 2), "status", r"\('t', 'status', '2'\)"),
        (TIME, DIED + 1, "status", "not clear which is the event"),
        (TIME, np.where(DIED, "a", "b"), "status", "not clear"),
        (TIME, ~DIED, "is_censored", "not clear"),
        (TIME - 5, DIED, "died", "holds the time -"),
        (TIME.astype("datetime64[D]"), DIED, "died", "subtract the start"),
        (TIME * np.nan, DIED, "died", "no item has both"),
    ],
)
def test_an_unclear_outcome_is_refused(model, time, event, name, message):
    with pytest.raises(ValueError, match=message):
        given(model, time, event, name)


@pytest.mark.parametrize(
    ("survival", "message"),
    [("futime", "two covariates"), (("futime", "x"), "'x'"), ((*OUTCOME, 7), "never")],
)
def test_a_wrong_argument_is_refused(model, survival, message):
    with pytest.raises(ValueError, match=message):
        model.associate(survival=survival)


def test_items_without_an_outcome_are_left_out(model):
    kept = np.arange(90) > 9
    event = pd.array(DIED, "boolean")
    event[:5] = pd.NA
    days = pd.to_timedelta(np.where(np.arange(90) // 5 == 1, np.nan, TIME), "D")
    row = given(model, days, event).loc["survival"]
    test = multivariate_logrank_test(TIME[kept], model.labels_[kept], DIED[kept])
    assert (row["n"], row["p_value"]) == (80, pytest.approx(test.p_value))


def test_a_cluster_without_events_has_no_ratio(model):
    rest = model.labels_ > 0
    table = given(model, TIME, DIED & rest)
    assert table.loc["cluster 0 against 1", "test"] == "none: no events"
    expected = cox(TIME[rest], DIED[rest], model.labels_[rest])["exp(coef)"].item()
    ratio = table.loc["cluster 2 against 1", "effect_size"]
    assert ratio == pytest.approx(expected, rel=1e-3)
    assert given(model, TIME, 0 * TIME)["p_value"].isna().all()
    apart = given(model, TIME + 100 * model.labels_, DIED)
    assert apart["effect_size"].isna().all() and apart["p_value"].iloc[0] < 1e-6


def test_the_command_reports_survival(tmp_path, capsys):
    table = X.to_pandas().add_prefix("lab").assign(futime=TIME, status=DIED + 1)
    table.to_csv(tmp_path / "in.csv")
    command = ["fit", str(tmp_path / "in.csv"), "--out", str(tmp_path / "out")]
    command += ["--modes", "patient", "--survival"]
    assert main([*command, "futime,status"]) == 1
    assert "--survival futime,status,2" in capsys.readouterr().err
    assert main([*command, "futime,status,2"]) == 0
    saved = tc.load(tmp_path / "out/model.tclust")
    assert saved.shape_ == X.shape
    page = (tmp_path / "out/report.html").read_text("utf-8")
    ratio = cox(TIME, DIED, saved.labels_)["exp(coef)"].iloc[0]
    assert "Kaplan-Meier" in page and f"{ratio:.2f} (" in page
    assert "Kruskal" not in page
    capsys.readouterr()
    assert main(["predict", str(tmp_path / "out/model.tclust"), command[1]]) == 0
    lines = capsys.readouterr().out.splitlines()[1:]
    assert [int(line[-1]) for line in lines] == saved.labels_.tolist()
