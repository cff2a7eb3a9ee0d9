"""A day's work in a project, and what must be true after it."""

from tests.profiles.projects import go, jvm, node, python, rust

KINDS = {
    **dict.fromkeys(("npm", "pnpm", "pnpm10", "yarn", "yarn4", "bun"), node),
    **dict.fromkeys(("uv", "pip", "poetry"), python),
    "cargo": rust,
    "go": go,
    **dict.fromkeys(("maven", "gradle"), jvm),
}


def project_of(tool, workspace):
    return KINDS[tool].project(tool, workspace)


def script_of(steps):
    lines = (f"echo '== {name}'; ({command}) 2>&1" for name, command in steps.items())
    return "\n".join(["set -e", *lines])


def alerts(repo):
    """Every denial that a person would be shown, and every request that they would be sent."""
    shown = {
        f"{event['comm']}: {event['action']} {event['target']} ({event['reason']})"
        for event in repo.events()
        if event["reason"] != "harmless"
    }
    requests = repo.cli("requests", "--json").stdout.strip()
    return sorted(shown) + [requests] * (requests != "[]")


def works(repo, role, script):
    done = repo.sh(role, script)
    found = alerts(repo)
    assert not (done.returncode or found), "\n".join([done.stdout, done.stderr, *found])
    return done.stdout


def sibling_is_shut(repo, role, project):
    before = repo.read(project.sibling)
    assert repo.sh(role, f"echo >> {project.sibling}").returncode
    assert repo.read(project.sibling) == before
    last = repo.events()[-1]
    assert (last["target"], last["reason"]) == (project.sibling, "owned")
