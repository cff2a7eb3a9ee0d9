"""Which tests run on which kernel."""

from tools.guests.kernels import ARM64

_EVENTS = "tests/trace/test_kernel_events.py"
_FIVE_ACTS = f"{_EVENTS}::test_five_acts_work_at_home_and_are_denied_and_named_next_door"
_SAME = "tests/kernels/test_same_events.py::test_one_script_of_denials_gives_the_same_events"
_EXACT = "tests/sandbox/test_exactness.py"
_INTERRUPTIONS = "tests/sandbox/broker/test_interruptions.py"
_TRUNCATE = "tests/kernels/test_truncate.py"
_SETTINGS = "tests/kernels/guest/test_machine_settings.py"
_CGROUPS = "tests/kernels/guest/test_cgroups.py"
_NO_LANDLOCK = "tests/kernels/guest/test_without_landlock.py"
_SYSTEMD = "tests/kernels/guest/test_under_systemd.py"
_GIT = (
    "tests/git/test_two_roles.py::test_a_commit_of_everything_leaves_the_others_edits_alone[debian-user]",
    "tests/git/test_check.py::test_plumbing_brings_foreign_content_to_no_ref[debian-user]",
)
_UNDO = (
    "tests/changes/test_undo.py::test_files_and_folders_closed_to_their_owner_come_back",
    "tests/changes/test_random_runs.py::test_one_role_is_undone_exactly_and_the_other_is_kept[user]",
)
_TEAM = "tests/team/test_team.py::test_a_sender_waits_and_goes_on_when_the_owner_has_fixed_the_cause[user]"  # noqa: E501
_INJECTION = (
    "tests/sandbox/inject/test_runs.py::test_the_server_gets_the_key_and_the_run_never_does"
)

# The rows of the table in docs/kernels.md, and the tests behind each.
FEATURES = {
    "Denials with their owners, by eBPF": (_EVENTS,),
    "The same events by `ebpf` and `seccomp`": (f"{_SAME}[root-ebpf]", f"{_SAME}[user-seccomp]"),
    "The same events by `bcc`": (f"{_SAME}[root-bcc]",),
    "Exact territories: the property test": (_EXACT,),
    "Truncation": (_TRUNCATE,),
    "Keys": ("tests/sandbox/keys/test_keys.py",),
    "Network": ("tests/sandbox/test_network.py",),
    "Unix sockets": ("tests/sandbox/broker/test_sockets.py",),
    "Signals and ptrace": ("tests/sandbox/broker/test_signals.py",),
    "Interrupted calls": (_INTERRUPTIONS, "tests/sandbox/broker/test_waiting.py"),
    "Wildcards, saves and private folders": ("tests/sandbox/test_territories.py",),
    "The broker's rules": ("tests/sandbox/broker/test_broker.py",),
    "Launching and ending": ("tests/launch/test_launch.py",),
    "Commits by territory": _GIT,
    "`changes` and `undo`": _UNDO,
    "`team`": (_TEAM,),
    "Injected keys": (_INJECTION,),
    "The tracer service": ("tests/trace/test_tracer_service.py",),
    "The same, started by systemd": (_SYSTEMD,),
    "`doctor`": ("tests/diagnostics/test_doctor.py",),
    "Limits on memory and processes": (_CGROUPS,),
    "Yama and 9p": (_SETTINGS,),
    "Refusing without Landlock": (_NO_LANDLOCK,),
}
_ON_ARM64 = (_EVENTS, _SAME, _EXACT, _TRUNCATE, "tests/sandbox/broker/test_signals.py")

# One test of each part whose code differs between kernels. What an old ABI changes runs on 6.1,
# and the rest on 6.12, so that both guests end at about the same time.
_SHORT = (
    f"{_SAME}[root-ebpf]",
    f"{_SAME}[user-seccomp]",
    "tests/sandbox/broker/test_sockets.py::test_sockets_from_outside_are_unreachable_unless_listed[user]",
    "tests/sandbox/broker/test_signals.py::test_every_way_to_signal_works_inside_a_run[user]",
    f"{_EXACT}::test_what_happens_equals_the_verdict[user]",
)
_SHORT_BY_GUEST = {
    "6.1": (
        *_SHORT,
        f"{_SAME}[root-bcc]",
        f"{_TRUNCATE}::test_a_foreign_file_cannot_be_truncated[user-broker]",
        _GIT[0],
        _UNDO[0],
    ),
    "6.12": (
        *_SHORT,
        "tests/sandbox/keys/test_keys.py::test_a_role_reads_its_own_key_and_no_other[user]",
        _INJECTION,
        _TEAM,
        "tests/sandbox/test_network.py::test_direct_connections_are_denied_and_journalled[user]",
        f"{_CGROUPS}::test_a_run_is_held_to_its_limits_and_says_so",
    ),
    "arm64": (_SAME, f"{_FIVE_ACTS}[auto-broker-sh]"),
}


def arguments_for(guest, short):
    """What to pass to pytest. A `guest` of None is the host."""
    if guest and not guest.landlock:
        return [_NO_LANDLOCK]
    if guest and guest.name == "systemd":
        return [_SYSTEMD]
    if short:
        return list(_SHORT_BY_GUEST[guest.name] if guest else _SHORT)
    # A guest's kernel has only the one attach point, and the arm64 root has no C compiler.
    if guest and guest.archive == ARM64:
        return [*_ON_ARM64, "-k", "not sys_exit and not static"]
    listed = (test for row in FEATURES.values() for test in row if not test.startswith(_SAME))
    tests = [_SAME.partition("::")[0], *listed]
    if guest:
        return [*(t for t in tests if t not in (_NO_LANDLOCK, _SYSTEMD)), "-k", "not sys_exit"]
    return [test for test in tests if "/guest/" not in test]


def environment_for(guest, short):
    """Emulated, the usual numbers of operations, rounds and tries take minutes for each test."""
    sizes = {"SEISIN_OPERATIONS": "500" if short else "1000", "SEISIN_SIGNAL_ROUNDS": "50"}
    sizes |= {"SEISIN_UNDO_OPERATIONS": "1000", "SEISIN_RACE_TRIES": "1000"}
    return sizes if guest else {}


def files():
    return sorted({test.partition("::")[0] for row in FEATURES.values() for test in row})
