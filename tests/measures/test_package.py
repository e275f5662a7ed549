"""What `import plentropy` gives and loads."""

import subprocess
import sys
from importlib.metadata import version

import pytest

import plentropy as pe


def run(code):
    subprocess.run([sys.executable, "-c", code], check=True, timeout=120)


@pytest.mark.parametrize(
    "imports",
    [
        "import plentropy.score.expression; import plentropy as pe",
        "import plentropy as pe; pe.score; from plentropy.score import expression",
    ],
)
def test_score_is_the_function_in_any_import_order(imports):
    run(f"{imports}; assert pe.score.__module__ == 'plentropy.scoring'")


def test_importing_registers_the_namespaces_and_loads_nothing_heavy():
    run(
        "import sys, polars as pl, plentropy; pl.col('y').info.entropy(); pl.LazyFrame().info;"
        "assert not {'duckdb', 'pyarrow', 'numpy', 'rich', 'plentropy.grow'} & set(sys.modules)"
    )


def test_every_export_is_there_with_a_docstring():
    assert [name for name in pe.__all__ if not getattr(pe, name).__doc__] == []
    assert set(pe._HOMES) <= set(pe.__all__)
    assert pe.__version__ == version("plentropy")


def test_frames_fit_through_the_namespace(watermelon):
    assert watermelon.lazy().info.fit("好瓜", algorithm="id3", max_depth=1).features == ["纹理"]
