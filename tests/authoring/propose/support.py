"""Write files, propose a policy for them, and load it."""

import subprocess

from seisin_linux.authoring.propose.policy import propose
from seisin_linux.authoring.propose.render import render
from seisin_linux.policy.parse.load import parse_policy
from seisin_linux.policy.rules.context import rules_for


class Proposed:
    def __init__(self, root, files, source=None, *, tracked=False):
        write(root, files)
        if tracked:
            git(root, "init", "-q")
            git(root, "add", "-A")
        self.root = root
        self.proposal = propose(f"{root}/seisin.toml", source)
        self.text = render(self.proposal)
        self.roles = {role.name: role for role in self.proposal.roles}
        self.writes = {name: list(role.writes) for name, role in self.roles.items()}
        self.hosts = [host.text for host in self.proposal.hosts]
        self.policy = parse_policy(self.text, f"{root}/seisin.toml")
        self.rules = rules_for(self.policy, None)

    def owners(self, path):
        return " ".join(sorted(self.rules.owners(f"{self.root}/{path}")))

    def is_generated(self, path):
        return self.rules.judge("write", f"{self.root}/{path}").reason == "generated"


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text.encode())


def git(root, *words):
    return subprocess.check_output(["git", *words], cwd=root, text=True)


def empty(names):
    return dict.fromkeys(names.split(), "")
