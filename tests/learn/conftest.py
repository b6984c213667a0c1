import pytest

from volsel.learn.device import HOST, working_on


@pytest.fixture(autouse=True)
def one_thread():
    """As a fit has."""
    with working_on(HOST):
        yield
