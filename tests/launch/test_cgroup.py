"""A role's limits where no cgroup can be had. tests/kernels/guest has the rest."""

import os

import pytest

from seisin_linux.base.errors import Refusal
from seisin_linux.policy.parse.load import parse_policy
from tests.support import SHOP


def role_with(line):
    return parse_policy(f"[roles.a]\n{line}\n", "/p/seisin.toml").roles["a"]


@pytest.mark.parametrize("limit", ['memory = "1G"', "processes = 100"])
def test_without_a_delegated_cgroup_nothing_starts(make_repo, limit):
    """Our own cgroup holds the tests' processes, so it is never one to share out."""
    repo = make_repo(f'{SHOP}{limit}\nagent = ["touch", "src/api/ran"]\n', user="user")
    for done in (repo.sh("backend", "touch src/api/ran"), repo.cli("team", "--task", "backend=go")):
        assert done.returncode == 2 and "backend's limits cannot be enforced" in done.stderr
    assert not os.path.exists(repo.root / "src/api/ran")
    assert repo.sh("frontend", "true").returncode == 0


@pytest.mark.parametrize("text", ['"1.5G"', '"1536m"', '" 1.5 GiB"', '"1536MB"', "1610612736"])
def test_a_size_reads_as_people_write_it(text):
    assert role_with(f"memory = {text}").memory == 1536 * 2**20


@pytest.mark.parametrize(
    "line", ["memory = 512", 'memory = "lots"', "memory = true", "processes = 0", 'processes = "9"']
)
def test_a_limit_that_means_nothing_is_refused(line):
    with pytest.raises(Refusal) as refusal:
        role_with(line)
    assert refusal.value.line == 2
