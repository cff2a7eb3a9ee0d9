"""Roles whose agents are shell scripts, and `team` run on them."""

import json

from tests.compensation import shop

FIX = "sed -i 's|/ 10$|/ 100|' api/prices.py"
OFFSET = "sed -i 's|% price()|% (price() / 10)|' web/cart.py"
UNDO = "sed -i 's|(price() / 10)|price()|' web/cart.py"
HAND_OVER = "seisin-linux handoff api/prices.py --reason 'it divides by 10'"
DONE = 'seisin-linux handoffs done "$SEISIN_HANDOFF"'
TESTS = "python -B -m unittest web.test_cart"


def role(name, folder, script, accepts=(), more=""):
    agent = f"agent = {json.dumps(['sh', '-c', script])}\n" if script else ""
    accepted = f"accepts = {json.dumps(list(accepts))}\n" if accepts else ""
    return f'[roles.{name}]\nwrites = ["{folder}/**"]\n{agent}{accepted}{more}\n'


def open_shop(make_repo, frontend, backend, accepts=("frontend",), **options):
    policy = role("frontend", "web", frontend, more=f"test = {json.dumps(TESTS.split())}\n")
    repo = make_repo(policy + role("backend", "api", backend, accepts), shop.FILES, **options)
    repo.commit_all()
    return repo


def team(repo, *flags, task="frontend=Fix the label"):
    done = repo.cli("team", "--until-idle", "--json", *(["--task", task] if task else []), *flags)
    return summary_of(done.returncode, done.stdout, done.stderr)


def summary_of(status, output, errors):
    assert output and "Traceback" not in errors, errors
    summary = json.loads(output)
    assert status == (0 if summary["ok"] else 1)
    return summary | {"progress": errors}


def runs(summary):
    return [(run["role"], run["purpose"], run["outcome"]) for run in summary["runs"]]


def output(summary, index):
    with open(summary["runs"][index]["output"]) as file:
        return file.read()


def verdicts(summary):
    return {found["role"]: found["verdict"] for found in summary["findings"]}
