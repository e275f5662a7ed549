"""A fixture that sends small tables down each of the ways in which large ones are scored."""

import pytest

from plentropy.predict import answers, inputs, mixes, native, routes, tops, walk

WAYS = {
    "default": [],
    "walk in small sparse steps": [
        (native, "NATIVE_NODES", 0),
        (walk, "THREADED_ROWS", 50),
        (walk, "PART_ROWS", 100),
        (walk, "BLOCK_ROWS", 70),
        (walk, "SPREAD_ROWS", 20),
        (walk, "MAX_PIECES", 25),
        (answers, "MIX_CELLS", 90),
        (mixes, "FEW_VALUES", 0),
        (routes, "DENSE_SLOTS", 0),
        (routes, "SLOTS_A_LINK", 0),
    ],
    "every test on every row": [
        (native, "NATIVE_NODES", 0),
        (walk, "TOP_ROWS", 0),
        (tops, "STEP_COST", 1000),
        (inputs, "MANY_ROWS", 0),
        (inputs, "ROWS_A_VALUE", 0.1),
    ],
    "when/then, or a top and a walk": [
        (native, "NATIVE_NODES", 200),
        (walk, "TOP_ROWS", 0),
        (tops, "TOP_NODES", 6),
    ],
}


@pytest.fixture(params=WAYS)
def path(request, monkeypatch):
    for module, name, value in WAYS[request.param]:
        monkeypatch.setattr(module, name, value)
