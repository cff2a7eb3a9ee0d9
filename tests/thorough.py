"""The tests that `make test` leaves to `make test-all`, so that CI ends in time on two cores.

Each is a costly further case of something that `make test` also tries.
"""

import re

_ROOT = r".*[\[-]root[\]-]"
_PATTERNS = (
    # Root changes only the tracer, which the tests of the sandbox and of tracing try both ways.
    rf"(agents|authoring|changes|cli|compensation|control|profiles|supervisor|team|teamwork)/{_ROOT}",
    rf"sandbox/test_(environment|network|planting|territories).py{_ROOT}",
    rf"sandbox/(inject|keys|proxy)/{_ROOT}",
    # The slowest agents to start, and the further cases of the others.
    r"agents/test_table.py::test_a_days_work\[(opencode|qwen)\]",
    r"agents/test_injected_key.py::test_an_agent_finishes.*\[(?!claude|codex)",
    r"agents/test_opencode2.py::test_real_",
    r"agents/test_logins.py::.*\[(?!claude|codex)",
    r"agents/test_table.py::test_an_owners_work\[(?!claude|codex)",
    r"agents/test_interactive.py::test_the_interface_starts.*\[(?!claude|codex)",
    r"agents/test_(sessions|trials|wire).py::.*[\[-]opencode[\]-]",
    r"agents/test_trials.py::(?!.*\[shop-claude-compensate|test_without_a_script)",
    r"agents/test_team.py::.*\[compensates",
    r"compensation/test_labelled.py::test_with(out)?_the_fix",
    # Of the four pairs of a git and a user, two stay.
    r"git/.*\[(debian-root|root-debian|newest-user|user-newest)[\]-]",
    r"git/(?!test_kinds).*\[newest(-\d+)?\]",
    r"git/test_at_once.py::test_four_roles_commit_at_once_and_all_land\[debian",
    # test_repos.py does a day's work in each kind of workspace too.
    r"profiles/test_days.py::.*-(workspace-used|single-used|workspace-empty)\]",
    r"profiles/test_days.py::.*\[(gradle|maven|pip|pnpm10|poetry|yarn4)-",
    r"release/test_installation.py::test_(a_git_url|the_pictures|init_proposes)",
    r"teamwork/test_running_sums.py::test_carrying_on.*\[[23]\]",
    r"journal/test_tampering.py::.*-busy\]",
)


def is_thorough(test_id):
    return any(re.match(f"tests/{pattern}", test_id) for pattern in _PATTERNS)
