"""What every test and docstring example may use."""

import os
from pathlib import Path

import polars as pl
import pytest

import plentropy as pe

ROOT = Path(__file__).parent


@pytest.fixture
def watermelon():
    return pl.read_csv(ROOT / "data" / "watermelon.csv")


@pytest.fixture(scope="session")
def reference():
    """The folder of public data sets with the answers of Weka, rpart and scikit-learn."""
    folder = os.environ.get("PLENTROPY_REFERENCE")
    if not folder:
        pytest.skip("PLENTROPY_REFERENCE is not set")
    return Path(folder).resolve()


@pytest.fixture(autouse=True)
def docstring_names(request):
    """Docstring examples run in an empty folder, with the melons and a one-split tree of them."""
    if isinstance(request.node, pytest.DoctestItem):
        request.getfixturevalue("monkeypatch").chdir(request.getfixturevalue("tmp_path"))
        melons = pl.read_csv(ROOT / "data" / "melons.csv")
        stump = pe.fit(melons, "ripe", algorithm="id3", max_depth=1)
        request.getfixturevalue("doctest_namespace").update(
            pl=pl, pe=pe, melons=melons, stump=stump
        )
