"""What was released keeps working: all of interface.toml must exist. More may."""

import asyncio
import json
import shlex
import shutil
import tomllib
from pathlib import Path

import pytest
import typer
from mcp import Client, StdioServerParameters

import seisin_linux
from scripts.manual import arguments, commands
from seisin_linux.cli.app import build
from tests.compensation import shop as faulty_shop
from tests.release.shapes import breaks, fields_of, holds
from tests.support import SHOP, SHOP_FILES, Repo, wait_for
from tests.team import support as teams

PINNED = tomllib.loads(Path(__file__).with_name("interface.toml").read_text())
# Enough for each list in each output to have a member.
POLICY = f"""{SHOP}\
advice = ["src/api => Ask first."]
verify = ["true"]

[roles.docs]
writes = ["docs/**", "src/web/help/**", "../notes"]
trustd = true

[roles.refused]
requests = ["GET unlisted.test"]
"""
_ROOT = typer.main.get_command(build())
COMMANDS = {"": _ROOT, **dict(commands(_ROOT))}


def words_of(command):
    """Flags as `--quiet` or `--role=`, and their choices as `--format=csv`."""
    context, found = typer.Context(command), set()
    for each in command.params:
        shown = each.display_type_rich(ctx=context) or ""
        choices = shown.strip("<>[]{}").split("|") if "|" in shown else []
        if each in arguments(command):
            found |= set(choices)
        elif each.is_flag:
            found |= set(each.opts)
        else:
            found |= {f"{name}={value}" for name in each.opts for value in ("", *choices)}
    return found


def demands_of(command):
    return sum(each.required for each in command.params)


@pytest.mark.parametrize("name", PINNED["commands"])
def test_a_command_keeps_its_flags_and_demands_no_more(name):
    pinned, command = PINNED["commands"][name], COMMANDS[name]
    assert set(pinned["takes"].split()) <= words_of(command)
    assert demands_of(command) <= pinned.get("required", 0)
    assert len(arguments(command)) >= pinned.get("arguments", 0)


@pytest.fixture(scope="module")
def busy(workspace):
    """A shop with denials, an observed run, a handoff and a live run."""
    repo = Repo(workspace / "interface")
    repo.env["SEISIN_SERVICE"] = f"{repo.base}/no-service"
    repo.write({"seisin.toml": POLICY, **SHOP_FILES, "lib/a.js": "", "fix.diff": faulty_shop.FIX})
    repo.sh("frontend", "for n in 1 2; do echo > src/api/a; echo > lib/a.js; echo > ~/a; done")
    repo.sh("frontend", "echo > lib/b.js; echo > src/api/b", "--observe")
    handoff = "seisin-linux handoff src/api/a --reason why --patch fix.diff"
    repo.env["HANDOFF"] = repo.sh("frontend", handoff).stdout.strip()
    repo.start("run", "backend", "--", "sh", "-c", "touch src/api/up; sleep 600")
    wait_for((repo.root / "src/api/up").exists)
    yield repo
    repo.close()


def output_of(repo, line):
    done = repo.call("sh", "-c", f"seisin-linux {line}")
    assert "Traceback" not in done.stderr
    values = [json.loads(each) for each in done.stdout.splitlines()]
    return done.returncode, set().union(*map(fields_of, values))


@pytest.mark.parametrize("line", PINNED["outputs"])
def test_an_output_keeps_its_fields_and_its_status(busy, line):
    pinned = PINNED["outputs"][line]
    status, fields = output_of(busy, line)
    assert set(PINNED["fields"][pinned["fields"]].split()) <= fields
    assert status == pinned["status"]


def test_compensation_keeps_its_fields(make_repo):
    repo = faulty_shop.open_shop(make_repo)
    repo.write(faulty_shop.DIVIDED)
    found = faulty_shop.judged(repo, "--fix", repo.fix)
    assert set(PINNED["fields"]["compensation"].split()) <= fields_of(found)


def test_team_keeps_its_fields(make_repo):
    repo = teams.open_shop(make_repo, f"{teams.HAND_OVER} --wait", f"{teams.FIX}; {teams.DONE}")
    assert set(PINNED["fields"]["team"].split()) <= fields_of(teams.team(repo))


def test_a_broken_chain_keeps_its_fields_and_its_status(shop):
    shutil.copytree(Path(__file__).parent / "format-1/state", shop.root / ".seisin")
    shop.call("sqlite3", ".seisin/journal.db", "UPDATE entries SET target = 'x' WHERE seq = 2")
    status, fields = output_of(shop, "log verify --json")
    assert status == 1 and set(PINNED["fields"]["broken"].split()) <= fields


def test_every_command_with_json_has_its_fields_pinned():
    lines = [*PINNED["outputs"], "compensation", "team", "trial"]  # the last: in test_stored.py
    reporting = [name for name, each in PINNED["commands"].items() if "--json" in each["takes"]]
    assert [name for name in reporting if not any(x.startswith(name) for x in lines)] == []


@pytest.mark.parametrize("line", PINNED["statuses"])
def test_a_status_stays(shop, line):
    assert shop.cli(*shlex.split(line)).returncode == PINNED["statuses"][line]


def test_a_run_keeps_its_variables(shop):
    names = {line.partition("=")[0] for line in shop.sh("frontend", "env").stdout.splitlines()}
    assert set(PINNED["run"]["variables"].split()) <= names


def test_the_mcp_tools_keep_their_names_and_arguments(shop):
    async def listed():
        server = StdioServerParameters(command=shop.command, args=["mcp"], env=shop.env)
        async with Client(server) as client:
            return {tool.name: tool.input_schema for tool in (await client.list_tools()).tools}

    tools = asyncio.run(listed())
    for name, pinned in PINNED["mcp"].items():
        assert set(pinned.replace("?", "").split()) <= set(tools[name]["properties"])
        assert set(tools[name].get("required", ())) <= set(pinned.split())


@pytest.mark.parametrize("name", PINNED["python"]["calls"])
def test_a_call_of_the_api_keeps_its_signature(name):
    assert name in seisin_linux.__all__
    assert breaks(PINNED["python"]["calls"][name], getattr(seisin_linux, name)) == []


def test_the_apis_values_keep_their_attributes(busy):
    policy = seisin_linux.load_policy(busy.root / "seisin.toml")
    values = {
        "Policy": policy,
        "Verdict": seisin_linux.verdict(policy, "frontend", "write", "a"),
        "Event": next(seisin_linux.read_events(policy)),
        "Refusal": seisin_linux.Refusal("cause", "fix"),
    }
    for name, attributes in PINNED["python"]["attributes"].items():
        assert isinstance(values[name], getattr(seisin_linux, name))
        assert set(attributes.split()) <= set(dir(values[name]))


def test_a_loss_is_told_from_an_addition():
    old = {"a": [{"b": 1}], "c": None}
    grown, renamed = {"a": [{"b": 1, "new": 2}], "c": None}, {"a": [{"B": 1}], "c": None}
    for new in (grown, renamed, {"a": [{"b": "1"}], "c": None}, {"a": [{"b": 1}]}):
        assert (fields_of(old) <= fields_of(new)) == holds(old, new) == (new is grown)
    assert breaks("a, *, b=1", lambda a, new=0, *, b=1, newer=0: None) == []
    assert breaks("a, *, b=1", lambda new, a, *, b=2: None) == ["a", "b", "new"]
    assert breaks("a, b", lambda a, c=0: None) == ["b"]
