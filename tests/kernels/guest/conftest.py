import pytest

from tools.guests.kernels import current


@pytest.fixture(autouse=True)
def guest():
    """These tests change settings of the whole machine, so they refuse to run on the host."""
    assert current(), "run these in a guest: python -m tools.guests"
    return current()
