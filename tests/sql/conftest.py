from contextlib import ExitStack
from functools import cache

import pytest

from tests.sql.engines import ENGINES


@pytest.fixture(scope="session")
def started():
    """Starts each database when it is first needed."""
    with ExitStack() as stack:
        yield cache(lambda dialect: stack.enter_context(ENGINES[dialect].started()))


@pytest.fixture
def engine(request, started):
    return started(request.param)
