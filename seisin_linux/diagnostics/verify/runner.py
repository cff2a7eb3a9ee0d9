"""Run a role's probes, then its `verify` command. Both use a journal that is thrown away."""

import json
import os
import socket
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple

from ...base.errors import Refusal
from ...policy.rules.context import fill
from ...policy.rules.network.connections import may_serve
from ...policy.rules.network.hosts import host_allowed
from ...policy.rules.verdict import Rules
from ..check import Checkup, LaunchFlags, RoleReport
from ..rehearsal import PROGRAM, hand_over, throwaway
from . import attempts
from .attempts import UNTRIED
from .probes import RuleProbe, file_probes

_UNLISTED_HOST = "seisin-probe.invalid"
_UNLISTED_VARIABLE = "UNLISTED_SEISIN_PROBE"


class Outcome(NamedTuple):
    probe: RuleProbe
    result: str  # allowed, denied, untried, or the name of an error

    @property
    def failed(self) -> bool:
        return self.result not in (UNTRIED, "allowed" if self.probe.allowed else "denied")


class Verification(NamedTuple):
    outcomes: list[Outcome]
    command: tuple[str, ...]  # empty if the role has no `verify`
    status: int | None

    @property
    def passed(self) -> bool:
        return not self.status and not any(outcome.failed for outcome in self.outcomes)


def verify_each(checkup: Checkup, launch: LaunchFlags) -> Iterator[tuple[RoleReport, Verification]]:
    """Try each planned role. One that is refused gets that in its report, and the rest go on."""
    for at, report in enumerate(checkup.roles):
        if report.rules and report.plan:
            try:
                yield report, verify(report.rules, launch)
            except Refusal as refusal:
                checkup.roles[at] = report._replace(refusal=refusal)


def verify(rules: Rules, launch: LaunchFlags) -> Verification:
    _, agent, variables, broker = launch
    command = _command(rules, variables)
    with throwaway("seisin-verify-") as folder:
        run = [*PROGRAM, "run", rules.role.name, "--policy", rules.policy.path, "--quiet"]
        run += ["--state-dir", f"{folder}/state", *(() if broker else ("--no-broker",))]
        run += [word for name, text in variables.items() for word in ("--var", f"{name}={text}")]
        run += ["--agent", agent or "none", "--"]
        with _outside_probes(rules, folder, broker) as outside:
            outcomes = _try(rules, run, [*file_probes(rules, broker=broker), *outside])
        status = None
        if command:
            loud = [word for word in run if word != "--quiet"]
            status = subprocess.call(
                [*loud, *command],
                cwd=rules.context.root,
                stdin=subprocess.DEVNULL,
                stdout=sys.stderr,
            )
    return Verification(outcomes, command, status)


def _command(rules: Rules, variables: Mapping[str, str]) -> tuple[str, ...]:
    missing: list[str] = []
    command = tuple(fill(word, variables, missing) for word in rules.role.verify)
    if missing:
        cause = f"the `verify` of {rules.role.name} needs ${missing[0]}"
        fix = f"pass --var {missing[0]}=VALUE"
        raise Refusal(cause, fix, file=rules.policy.path, line=rules.role.line)
    return command


@contextmanager
def _outside_probes(rules: Rules, folder: str, broker: bool) -> Iterator[list[RuleProbe]]:
    """Probes beyond files. Each aims at this process or at a listener of its own."""
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        socket.create_server(f"{folder}/socket", family=socket.AF_UNIX),
    ):
        hand_over(folder)
        port = server.getsockname()[1]
        probes = [
            RuleProbe("see", _UNLISTED_VARIABLE, False, "env"),
            RuleProbe("connect", f"localhost:{port}", port in rules.context.ports, "local_ports"),
        ]
        if broker:
            probes += [
                RuleProbe("listen", "localhost", may_serve(rules), "local_binding"),
                RuleProbe("connect", f"{folder}/socket", False, "unix_sockets"),
                RuleProbe("signal", str(os.getpid()), False, "signals stay inside the run"),
            ]
        if broker and rules.hosts and not host_allowed(rules.hosts, _UNLISTED_HOST):
            probes.append(RuleProbe("fetch", _UNLISTED_HOST, False, "network"))
        yield probes


def _try(rules: Rules, run: Sequence[str], probes: Sequence[RuleProbe]) -> list[Outcome]:
    written = (probe.target for probe in probes if probe.action == "write")
    absent = {folder for path in written for folder in attempts.missing_folders(path)}
    try:
        done = subprocess.run(
            [*run, sys.executable, "-IB", attempts.__file__],
            input=json.dumps([probe[:2] for probe in probes]),
            cwd=rules.context.root,
            env={**os.environ, _UNLISTED_VARIABLE: "1"},
            capture_output=True,
            text=True,
            errors="replace",
        )
    finally:
        for folder in sorted(absent, reverse=True):
            with suppress(OSError):
                os.rmdir(folder)
    if done.returncode:
        said, _, fix = done.stderr.strip().removeprefix("seisin: ").partition("\n  fix: ")
        cause = f"the trial run of {rules.role.name} failed: {said}"
        raise Refusal(cause, fix or "mend that, or see `seisin-linux doctor`")
    return [Outcome(*pair) for pair in zip(probes, json.loads(done.stdout), strict=True)]
