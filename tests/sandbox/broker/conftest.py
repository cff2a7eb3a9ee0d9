"""Every test here runs with the broker's C shortcut on, and with it off.

A test that already runs as root and as an ordinary user does not run more often for that: root
goes without the shortcut. One that asks for `shortcut` itself runs in every combination.
"""

import pytest

from seisin_linux.sandbox.broker.shortcut import load_library


def pytest_generate_tests(metafunc):
    names = metafunc.fixturenames
    if "shortcut" in names or ("make_repo" in names and "who" not in names):
        names += ["shortcut"] * ("shortcut" not in names)
        metafunc.parametrize("shortcut", [True, False], ids=["shortcut", "python"])


@pytest.fixture
def make_repo(make_repo, request):
    chosen = request.node.callspec.params
    is_on = chosen.get("shortcut", chosen.get("who") != "root")
    if is_on:
        load_library()  # a run would go on without it, and this test would prove nothing

    def make(*arguments, **options):
        repo = make_repo(*arguments, **options)
        repo.env["SEISIN_SHORTCUT"] = "1" if is_on else "0"
        return repo

    return make
