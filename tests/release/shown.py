"""How each command in the docs is run. One of ours that is not named here runs as it stands."""

from typing import NamedTuple


class Plan(NamedTuple):
    status: int = 0
    typed: str | None = None  # what a user makes of it; `{}` is the command as shown
    before: str | None = None  # a shell command that must succeed first


# `make` would set up .venv first, which the tests that are running stand on.
_MAKE = Plan(
    typed='cd "$CHECKOUT"; make() { command make -o setup -o setup-tests SUDO= "$@"; }; {}'
)
_UNDECIDED = Plan(before="git checkout -q seisin.toml; rm -f .seisin/teamwork.db*")

PLANS = {
    "seisin-linux run frontend -- sh -c 'echo x >> src/api/prices.js'": Plan(2),
    "seisin-linux run": Plan(typed="{} frontend -- true"),
    "seisin-linux hook [AGENT]": Plan(
        typed="""echo '{"hook_event_name": "SessionStart"}' |"""
        " seisin-linux run frontend -- seisin-linux hook claude | grep frontend"
    ),
    "seisin-linux compensation frontend -- python -m unittest web.test_cart": Plan(1),
    "seisin-linux requests": Plan(1),
    "seisin-linux decline r-61e9271b --reason 'hand it to backend'": _UNDECIDED,
    "seisin-linux handoff src/api/prices.js --reason 'cents are divided by 10, not 100' "
    "--patch fix.diff": _UNDECIDED._replace(typed="seisin-linux run frontend -- {}"),
    "seisin-linux review [--since 2w] [--json]": Plan(1, "seisin-linux review --since 2w --json"),
    "seisin-linux tail --state-dir": Plan(typed="{} .seisin"),
    "seisin-linux init": Plan(before="rm seisin.toml"),
    "git add seisin.toml && git commit -m 'Add roles'": Plan(),
    "git status --short": Plan(),
    "seisin-linux run web -- sh -c 'echo x >> packages/api/src/index.js'": Plan(2),
    "seisin-linux review": Plan(1),
    "seisin-linux run frontend --observe -- make": Plan(before="git checkout -q seisin.toml"),
    "seisin-linux explain frontend write src/api/prices.js": Plan(
        1, before="git checkout -q seisin.toml"
    ),
    "sudo seisin-linux doctor --json": Plan(typed='sudo() { "$@"; }; {}'),
    'sudo -E env "PATH=$PATH" seisin-linux run frontend -- true': Plan(
        typed='sudo() { shift; "$@"; }; {}'
    ),
    "sudo SEISIN_BPF_LOG=1 seisin-linux doctor": Plan(typed='sudo() { env "$@"; }; {}'),
    "python -m tools.bench.soak": Plan(typed='cd "$CHECKOUT"; {} 0.05 | grep -w 1'),
    "python -m tools.bench.soak team": Plan(typed='cd "$CHECKOUT"; {} 0.05 | grep ^handoffs:'),
    "sqlite3 .seisin/journal.db '.backup copy.db'": Plan(
        typed="{} && mkdir copy && mv copy.db copy/journal.db"
        " && seisin-linux tail --state-dir copy | grep prices.js"
    ),
    "python -c pass": Plan(),
    "ssh-keygen -q -t ed25519 -N '' -f auditor"
    ' && echo "auditor $(cat auditor.pub)" > signers': Plan(),
    "make demo": _MAKE,
    "cd seisin-linux && make demo": _MAKE._replace(
        typed=_MAKE.typed.replace('cd "$CHECKOUT"', 'cd "$HOME"; ln -s "$CHECKOUT" seisin-linux')
    ),
    "make bench": _MAKE._replace(typed=_MAKE.typed + ' ARGS="--only delay"'),
    'make bench ARGS="--only hook"': _MAKE,
    'make fuzz ARGS="--only policy --inputs 300 --seed 1"': _MAKE,
}

_CI = ".ci/run::make test\n"
_CI_KERNELS = ".ci/run::make test-kernels ARGS=--short\n"
_INSTALLED = "tests/release/test_installation.py::test_"
_SESSION = "tests/agents/test_table.py::test_a_days_work"
_WIRE = "tests/agents/test_table.py::test_an_owners_work"
_UNIT = "tests/trace/test_unit.py::test_the_unit_is_installed_accepted_by_systemd_and_removed"
_TRIAL = "tests/agents/test_trials.py::test_each_script_is_classed_rightly"
_NEWCOMER = f"{_INSTALLED}a_newcomer_has_two_roles_running_within_five_commands"

# Each needs an agent, a terminal, a registry or another kernel, or is a larger size of a test.
# The value is a file, and the test or the step in it that runs the command.
ELSEWHERE = {
    ".ci/run": _CI,
    "make test": _CI,
    "make test-all": "Makefile::test-all:",
    "make test-agents": _SESSION,
    "make test-repos": "tests/profiles/test_repos.py::test_the_proposed_policy_does_a_days_work",
    "make test-kernels": _CI_KERNELS,
    "make test-kernels ARGS=--short": _CI_KERNELS,
    ".venv/bin/python -m tools.guests --only 6.1 -- pytest tests/sandbox/keys": _CI_KERNELS,
    ".venv/bin/python -m tools.guests.report": "tests/tools/test_guests.py::test_the_table",
    "scripts/provision.sh --tests": _CI,
    "make fuzz": "tests/tools/test_fuzz_quick.py::test_seeded_inputs_find_nothing",
    "python scripts/pictures.py": f"{_INSTALLED}the_pictures_are_made",
    "seisin-linux trial shop --agent claude -n 10 --condition policy,both,prompt "
    "-- --model sonnet": "tests/agents/test_trials.py::test_without_a_script",
    "make man": "tests/release/test_manual.py::test_the_page_is_current",
    "make dist": f"{_INSTALLED}the_wheel_holds",
    "make lock": f"{_INSTALLED}the_lock_is_current",
    "python hatch_build.py": f"{_INSTALLED}the_c_parts_compile_in_place",
    "pipx inject seisin-linux matplotlib scipy": f"{_INSTALLED}a_git_url_installed_with_pipx",
    "pipx install /path/to/seisin-linux": _NEWCOMER,
    "cd your-repository": _NEWCOMER,
    "seisin-linux run frontend -- claude": _SESSION,
    "seisin-linux run frontend --worktree -- claude": "tests/git/test_worktree.py::test_a_role",
    "seisin-linux run backend -- codex": _SESSION,
    "seisin-linux run web -- claude": _SESSION,
    "seisin-linux run api -- codex": _SESSION,
    'seisin-linux run frontend -- codex exec "Fix the cart\'s label"': _SESSION,
    "seisin-linux run frontend -- opencode": _SESSION,
    "seisin-linux run frontend --live -- claude": "tests/agents/test_teamwork.py::test_a_live",
    "seisin-linux demo --team": "tests/team/test_team.py::test_the_demo_needs_no_agent",
    "seisin-linux team --task frontend='The cart shows the wrong total. Fix it.' --until-idle": (
        "tests/agents/test_team.py::test_one_command_gets_the_bug_fixed"
    ),
    "pytest -s tests/sandbox/broker/test_interruptions.py": (
        "tests/sandbox/broker/test_interruptions.py::SEISIN_SIGNAL_ROUNDS"
    ),
    "seisin-linux wire --check": _WIRE,
    "seisin-linux watch": "tests/cli/test_watch.py::test_the_command_draws_in_a_terminal",
    "seisin-linux trial shop --agent claude --scripted compensate -n 2": _TRIAL,
    "sudo seisin-linux service install": _UNIT,
    "sudo seisin-linux service uninstall": _UNIT,
    "sudo seisin-linux service serve": "tests/trace/test_tracer_service.py::test_a_user_without",
    "python -m tests.compensation.labelled": (
        "tests/compensation/test_labelled.py::test_without_the_fix"
    ),
    "SEISIN_TEST_DENIALS=1000000 .venv/bin/pytest tests/journal/test_runs.py": (
        "tests/journal/test_runs.py::SEISIN_TEST_DENIALS"
    ),
    "SEISIN_UNDO_OPERATIONS=50000 .venv/bin/pytest tests/changes/test_random_runs.py": (
        "tests/changes/test_random_runs.py::SEISIN_UNDO_OPERATIONS"
    ),
    "SEISIN_TEST_ROWS=1000000 .venv/bin/pytest tests/journal/test_query.py": (
        "tests/journal/test_query.py::SEISIN_TEST_ROWS"
    ),
    "SEISIN_TEST_DOWNLOAD_MB=1000 pytest -s tests/sandbox/proxy/test_clients.py -k downloads": (
        "tests/sandbox/proxy/test_clients.py::SEISIN_TEST_DOWNLOAD_MB"
    ),
}

# No test runs these. Their targets, files and flags are checked to exist.
BY_HAND = {
    "pip config list": "it is pip's own command, which `init` calls",
    "uv python install": "it is uv's own command, and downloads a Python",
    "python -m tools.compensation --reviewer claude CLONES eighth": "it needs clones, and a model",
    "python -m tools.compensation.stop": "it is a measurement, in 200,000 files",
    "python -m venv": "it names a row of the benchmark",
    "uv sync": "it names a row of the benchmark",
    'systemctl --user enable --now "seisin-export@$(systemd-escape --path "$PWD").service"': (
        "it needs a user's systemd; tests/journal/test_fleet.py starts the unit's command"
    ),
    "cd vagrant && vagrant up && vagrant ssh": "it needs a hypervisor",
    "sudo apt-get install --no-install-recommends debootstrap vagrant vagrant-libvirt": (
        "it changes the machine"
    ),
    'sudo apt install python3-bpfcc "linux-headers-$(uname -r)"': "it changes the machine",
    "sudo .venv/bin/python -m tools.guests.clean_root --tests": "it installs a Debian",
}
