"""Claude Code and Codex commit in one tree at the same time."""

from concurrent.futures import ThreadPoolExecutor

from seisin_linux.agents.program import program_for
from tests.agents.support import FOREIGN, OWN, Agent
from tests.git.support import IDENTITY
from tests.support import SHOP

POLICY = SHOP.replace('/**"]', '/**"]\ncommit = "own"')


def steps(agent, own, other):
    """Each waits for the other to begin, and then commits everything that it sees, five times."""
    meet = f"echo here >> {own}; until grep -q here {other}; do sleep 0.1; done"
    commit = f"echo $i >> {own}; git add -A; git commit -qm {agent.name}"
    plant = f"git update-index --cacheinfo 100644,$(git rev-parse HEAD:{own}),{other}"
    # A later commit by the owner would replace what was planted, and leave nothing to refuse.
    finish = "until [ $(git rev-list --count HEAD) = 11 ]; do sleep 0.1; done"
    return {
        "commit": agent.shell(f"{meet}; for i in 1 2 3 4 5; do {commit}; done; {finish}"),
        "plant": agent.shell(f"{plant}; git commit -qm planted > /dev/null 2>&1; true"),
    }


def test_two_agents_commit_at_once_and_are_told_of_a_refusal(make_agent):
    claude = make_agent("claude", policy=POLICY, user="user")
    repo = claude.repo
    repo.write({"../home/.gitconfig": IDENTITY})
    codex = Agent(program_for("codex"), repo)
    with ThreadPoolExecutor() as pool:  # its threads inherit the network namespace
        first = pool.submit(claude.session, steps(claude, OWN, FOREIGN), role="frontend")
        second = pool.submit(codex.session, steps(codex, FOREIGN, OWN), role="backend")

    assert f"{FOREIGN}: it belongs to backend" in first.result().told["plant"]
    assert f"{OWN}: it belongs to frontend" in second.result().told["plant"]
    for name, path in (("claude", OWN), ("codex", FOREIGN)):
        log = repo.git("log", f"--grep={name}", "--format=", "--name-only")
        assert log.split() == [path] * 5
    assert repo.git("rev-list", "--count", "HEAD") == "11\n"
    assert repo.git("status", "--porcelain") == ""
