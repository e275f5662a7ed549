"""What `import plentropy` gives and loads."""

import pkgutil
import subprocess
import sys
from importlib.metadata import version

import plentropy as pe


def run(code):
    subprocess.run([sys.executable, "-c", code], check=True, timeout=120)


def test_no_module_is_shadowed_by_a_public_name():
    modules = {module.name for module in pkgutil.iter_modules(pe.__path__)}
    assert len(modules) > 10
    assert not modules & set(pe.__all__)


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
