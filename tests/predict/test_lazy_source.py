import polars as pl
import pytest

import plentropy as pe


@pytest.mark.parametrize("kind", ["csv", "ndjson", "ipc", "parquet"])
def test_a_query_cannot_overwrite_its_own_file(watermelon, tmp_path, kind):
    path = tmp_path / f"melons.{kind}"
    getattr(watermelon, f"write_{kind}")(path)
    before = path.read_bytes()
    tree = pe.fit(watermelon, "好瓜", algorithm="id3")
    with pytest.raises(pe.DataError, match="may be an input"):
        pe.score(tree, getattr(pl, f"scan_{kind}")(path), path, keep=[])
    assert path.read_bytes() == before
