import pytest

from tests.journal.support import state_of


@pytest.fixture
def state(shop):
    return state_of(shop)
