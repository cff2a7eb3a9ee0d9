"""The docs are true: their commands run and print what is shown, and their links lead somewhere."""

import os
import re
import shutil
import subprocess

import pytest
import typer

from scripts import manual
from seisin_linux.cli.app import build
from seisin_linux.policy.parse.load import parse_policy
from tests.compensation import shop as faulty_shop
from tests.conftest import CHECKOUT
from tests.release import monorepo, pages
from tests.release.shown import BY_HAND, ELSEWHERE, PLANS, Plan
from tests.support import SHOP, SHOP_FILES, need

SHOWN = {page: list(pages.commands(page)) for page in pages.PAGES}
EVERY = {shown.command for found in SHOWN.values() for shown in found}
COMMANDS = dict(manual.commands(typer.main.get_command(build())))
# All that a page's commands find on PATH, so that none can start an agent of this machine's.
TOOLS = (
    "as bash sh cat cc chmod env git grep id jq ld ln make mkdir mv rm sed sleep sqlite3 touch true"
    " ssh-keygen"
)
# These reach past the repository, so they need a place in shown.py.
REACHING = re.compile(r"\s(--to|service|trial)\b")


def runs_here(command):
    is_ours = command.startswith("seisin-linux ") and not REACHING.search(command)
    return command in PLANS or (is_ours and command not in ELSEWHERE | BY_HAND)


def repository_for(page, make_repo):
    """The page's own first policy if its commands need it, else the shop; with three denials."""
    if page == "docs/compensation.md":
        repo = faulty_shop.open_shop(make_repo)
        repo.write(faulty_shop.DIVIDED)
        foreign = "api/prices.py"
    elif page == "docs/first-day.md":
        repo, foreign = monorepo.open_monorepo(make_repo), None
    else:
        own = {"docs/network.md": 0, "docs/keys.md": -1}
        policy = pages.blocks(page, "toml")[own[page]] if page in own else SHOP
        files = {"Makefile": "all:\n\ttouch built\n", "fix.diff": faulty_shop.FIX}
        repo = make_repo(policy, SHOP_FILES | files)
        repo.commit_all()
        foreign = "src/api/prices.js"
    tools = repo.base / "tools"
    tools.mkdir()
    for name in TOOLS.split() + ([] if foreign else ["node", "npm"]):
        (tools / name).symlink_to(shutil.which(name))
    repo.env |= {
        "PATH": f"{repo.bin}:{tools}",
        "CHECKOUT": str(CHECKOUT),
        "SEISIN_RUNTIME_DIR": f"{repo.base}/runs",
        "SEISIN_SERVICE": f"{repo.base}/no-service",
    }
    if foreign:
        repo.sh("frontend", f"for n in 1 2 3; do echo x >> {foreign}; done")
    return repo


def on_any_machine(text):
    """Our messages, and the rest: a run's supervisor and its command print in either order."""
    text, ours = re.sub(r"ABI \d+ · tracer \w+", "", text), r"seisin: .*\n"
    return re.findall(ours, text), re.sub(ours, "", text)


@pytest.mark.parametrize("page", [p for p in SHOWN if any(runs_here(c) for c, _ in SHOWN[p])])
def test_a_pages_commands_run_in_order_and_print_what_it_shows(page, make_repo):
    repo = repository_for(page, make_repo)
    for command, output in SHOWN[page]:
        if not runs_here(command):
            continue
        need(repo.privileged or not re.search("make bench|BPF_LOG", command), "root")
        status, typed, before = PLANS.get(command, Plan())
        assert not before or repo.call("sh", "-c", before).returncode == 0, before
        line = (typed or "{}").replace("{}", command)
        done = repo.call("bash", "-o", "pipefail", "-c", line, stderr=subprocess.STDOUT)
        assert done.returncode == status, f"{command}\n{done.stdout}"
        assert "Traceback" not in done.stdout
        assert not output or on_any_machine(done.stdout) == on_any_machine(output), command


def test_every_command_is_run_or_placed_and_no_place_is_stale():
    placed = ELSEWHERE.keys() | BY_HAND.keys()
    assert {c for c in EVERY if not runs_here(c)} - placed == set(), "place it in shown.py"
    assert (placed | PLANS.keys()) - EVERY == set(), "no page shows it: take it out of shown.py"


def test_the_test_or_step_that_runs_a_command_exists():
    for place in set(ELSEWHERE.values()):
        file, _, name = place.partition("::")
        assert name in (CHECKOUT / file).read_text(), place


def test_what_is_not_run_here_names_real_targets_and_files():
    targets = re.findall(r"(?m)^([\w-]+):", (CHECKOUT / "Makefile").read_text())
    for command in ELSEWHERE | BY_HAND:
        assert set(re.findall(r"\bmake (\w[\w-]*)", command)) <= set(targets), command
        for path in re.findall(r"\b(?:tests|scripts)/\S+", command):
            assert (CHECKOUT / path).exists(), command
        for module in re.findall(r"-m (tests\S+)", command):
            path = CHECKOUT / module.replace(".", "/")
            assert path.with_suffix(".py").exists() or (path / "__main__.py").exists(), command


def unknown_flags(text):
    """Of a mention such as `log prune --keep N`, or of a whole command."""
    words = text.partition(" -- ")[0].rpartition("seisin-linux ")[2].split()
    command = COMMANDS.get(" ".join(words[:2])) or COMMANDS.get(" ".join(words[:1]))
    if not command:
        return []
    known = {"--help", *(name for each in command.params for name in each.opts)}
    flags = (re.match(r"\[?(--?[a-z][\w-]*)", word) for word in words)
    return [flag[1] for flag in flags if flag and flag[1] not in known]


def test_each_flag_that_is_named_beside_its_command_exists():
    assert unknown_flags("log prune [--kept N] --json") == ["--kept"]
    texts = [span for page in pages.PAGES for span in pages.spans(page)]
    assert [text for text in (*texts, *ELSEWHERE, *BY_HAND) if unknown_flags(text)] == []


def test_the_python_examples_run(shop):
    examples = [block for page in pages.PAGES for block in pages.blocks(page, "python")]
    done = shop.call(shop.python, "-c", "\n".join(examples))
    assert done.stdout == "False owned ('backend',)\nsrc/api/new ('backend',)\n", done.stderr


def test_each_policy_that_is_shown_loads():
    shown = [block for page in pages.PAGES for block in pages.blocks(page, "toml")]
    policies = [text for text in shown if "[roles." in text]
    assert policies and all(parse_policy(text, "/shop/seisin.toml").roles for text in policies)


def leads_somewhere(page, link):
    file, _, anchor = link.partition("#")
    target = os.path.normpath(os.path.join(os.path.dirname(page), file)) if file else page
    return (CHECKOUT / target).exists() and (not anchor or anchor in pages.anchors(target))


@pytest.mark.parametrize("page", pages.PAGES)
def test_links_and_anchors_lead_somewhere(page):
    assert not leads_somewhere(page, "#no-such-heading") and not leads_somewhere(page, "none.md")
    assert [link for link in pages.links(page) if not leads_somewhere(page, link)] == []


def test_the_readme_links_every_page():
    linked = {link.partition("#")[0] for link in pages.links("README.md")}
    assert set(pages.PAGES) - linked == {"README.md"}


def test_the_readmes_figures_are_the_benchmarks():
    cost = (CHECKOUT / "README.md").read_text().partition("## Cost")[2].partition("##")[0]
    measured = re.findall(r"\| ([\d.]+) \(", (CHECKOUT / "docs/performance.md").read_text())
    figures = re.findall(r"\d+(?:\.\d+)?", cost)
    assert figures and set(figures) <= set(measured)
