"""Each profile with its real tools: install, build, test, format, serve and add a dependency."""

import json

import pytest

from seisin_linux.policy.rules.profiles import toolchain_profiles
from tests.profiles.days import KINDS, project_of, script_of, sibling_is_shut, works
from tests.profiles.registry import HOST

CASES = [(shape, home) for shape in ("single", "workspace") for home in ("empty", "used")]
POLICY = """\
[runtime]
isolate = "credentials"
generated = {generated}

[roles.dev]
writes = {writes}
profiles = {profiles}
network = ["{host}"]
local_binding = true

[roles.other]
writes = {theirs}
"""


def policy_for(project):
    chosen = [toolchain_profiles()[name] for name in project.profiles]
    generated = [pattern for profile in chosen for pattern in profile.generated]
    own = [f"{project.app}/**"] if project.app else ["src/**", *project.manifests]
    return POLICY.format(
        generated=json.dumps([*generated, "**/dist/**", "bin/**", "shop.db*"]),
        writes=json.dumps(own),
        profiles=json.dumps(project.profiles),
        host=HOST,
        theirs=json.dumps([project.sibling.partition("/src/")[0]] if project.sibling else []),
    )


@pytest.mark.parametrize(("shape", "home"), CASES)
@pytest.mark.parametrize("tool", KINDS)
def test_a_days_work_makes_no_alert(checkout, served, tool, shape, home):
    project = project_of(tool, shape == "workspace")
    repo = checkout(project, policy_for(project))
    if home == "used":
        first = dict(list(project.steps.items())[:1])
        done = repo.call("sh", "-c", script_of(first))
        assert done.returncode == 0, done.stdout
        if tool == "gradle":
            repo.call("gradle", "--stop")
        repo.git("add", "-A")
    works(repo, "dev", script_of(project.steps))
    assert repo.read(project.source) != project.files[project.source]
    assert any(server.requests for server in served)
    if project.sibling:
        sibling_is_shut(repo, "dev", project)
