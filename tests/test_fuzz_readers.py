"""Any file gives a result or a clear error; a written table reads back."""

import json
import tracemalloc
import zipfile

import numpy as np
import pytest
import xarray as xr
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import tensorclust_nb as tc

quick = settings(
    max_examples=100, derandomize=True, deadline=None, phases=[Phase.generate]
)
pytestmark = pytest.mark.filterwarnings("ignore::tensorclust_nb.TensorClustWarning")

ODD_CELLS = [
    "",
    " ",
    "NA",
    "-1",
    "0",
    "1,5",
    "1.234",
    "1e999",
    "nan",
    '"',
    "#",
    "9" * 30,
]
CELLS = st.one_of(st.sampled_from([*"ab123", *ODD_CELLS]), st.text(max_size=3))
TABLE = "site,gene,day,level\n" + "".join(
    f"{s},{g},{d},{d}.{ord(s) * ord(g)}\n"
    for s in "ab"
    for g in "xy"
    for d in (1, 2, 3)
)
TNS = "".join(f"{i} {j} {i + j} {i}.5\n" for i in (1, 2, 3) for j in (1, 2))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz")


@pytest.fixture(scope="module")
def saved(folder):
    data = tc.datasets.make_planted_blocks((6, 6, 6), 2, 30, random_state=0)
    tc.BlockPursuit().fit(data.tensor).save(folder / "sound")
    return folder / "sound"


def damaged(content, data):
    content = bytearray(content)
    for _ in range(data.draw(st.integers(1, 4))):
        at = data.draw(st.integers(0, len(content)))
        patch = data.draw(st.one_of(st.binary(max_size=3), CELLS.map(str.encode)))
        content[at : at + data.draw(st.integers(0, 6))] = patch
    return bytes(content)


def check_reading(path, content, **options):
    path.write_bytes(content)
    try:
        X = tc.read_tensor(path, **options)
    except ValueError as error:
        # Any other cause would be a fault of ours, passed off as damage.
        assert isinstance(error.__cause__, ValueError), repr(error.__cause__)
        assert str(error).startswith(f"Cannot read {path.name}")
    else:
        assert X.ndim >= 2
        assert X.data.nbytes <= 2**30


@quick
@given(
    st.integers(1, 5).flatmap(
        lambda n: st.lists(st.lists(CELLS, min_size=n, max_size=n + 1), max_size=8)
    ),
    st.sampled_from(",;\t "),
    st.sampled_from(
        [{}, {"layout": "events"}, {"aggregate": "sum"}, {"modes": [0, 1]}]
    ),
)
def test_random_cells(folder, rows, separator, options):
    content = "\n".join(map(separator.join, rows)).encode()
    check_reading(folder / "t.csv", content, **options)
    check_reading(folder / "t.tns", content)


@quick
@given(st.data())
def test_damaged_tables_and_coordinate_files(folder, data):
    check_reading(folder / "t.csv", damaged(TABLE.encode(), data))
    check_reading(folder / "t.tns", damaged(TNS.encode(), data))


def check_loading(path):
    tracemalloc.start()
    try:
        model = tc.load(path)
        model.to_frame()
        return model
    except ValueError as error:
        assert str(error).startswith(str(path))
    finally:
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 2**27


@quick
@given(st.data())
def test_a_damaged_model_is_refused_or_unchanged(saved, data):
    (path := saved.with_name("damaged")).write_bytes(damaged(saved.read_bytes(), data))
    if model := check_loading(path):
        assert model.to_frame().equals(tc.load(saved).to_frame())


@quick
@given(st.data())
def test_a_model_with_sound_checksums_and_wrong_content(saved, data):
    with zipfile.ZipFile(saved) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    name = data.draw(st.sampled_from([*members, *["model.json"] * len(members)]))
    if name == "model.json":
        manifest = json.loads(members[name])
        key = data.draw(st.sampled_from(sorted(manifest["state"])))
        odd = [
            None,
            "x",
            [],
            [1],
            {"tuple": [6, 6]},
            {"tuple": [6, 6, -1]},
            {"array": 0},
        ]
        manifest["state"][key] = data.draw(st.sampled_from(odd))
        members[name] = json.dumps(manifest)
    else:
        members[name] = damaged(members[name], data)
    with zipfile.ZipFile(path := saved.with_name("edited"), "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    check_loading(path)


@settings(quick, max_examples=60)
@given(st.data())
def test_a_written_table_reads_back(folder, data):
    shape = data.draw(st.lists(st.integers(2, 4), min_size=2, max_size=4))
    word = st.text("abcé ,;\"'東", min_size=1, max_size=4).map(
        lambda w: " ".join(f"x{w}".split())
    )
    coords = {
        f"axis {k}": data.draw(st.lists(kind, min_size=n, max_size=n, unique=True))
        for k, n in enumerate(shape)
        for kind in [data.draw(st.sampled_from([word, st.integers(-5, 3000)]))]
    }
    values = st.one_of(st.floats(-1e12, 1e12), st.integers(0, 3), st.just(np.nan))
    X = xr.DataArray(data.draw(arrays(float, tuple(shape), elements=values)), coords)
    X[(0,) * X.ndim] = 0.5
    separator, mark = data.draw(st.sampled_from([",.", ";,", "\t."]))
    rows = X.to_series().rename("level").sample(frac=1, random_state=0)
    rows.to_csv(folder / "written.csv", sep=separator, decimal=mark)
    xr.testing.assert_equal(tc.read_tensor(folder / "written.csv").sel(coords), X)
