"""The paths that no role writes, because something unconfined later trusts or runs them."""

import os
import sys
from collections.abc import Iterator

from ...base.installation import PACKAGE
from .git_layout import Layout
from .model import Policy, Role
from .profiles import REPOSITORY_FOLDER, SHIPPED, USER_FOLDER

_IN_EACH_TREE = (
    *(".git", ".gitmodules", ".claude", ".codex", ".opencode"),
    *("opencode.json", "opencode.jsonc", ".mcp.json", ".envrc"),
)
FAMILIES = {
    "ide": (".vscode", ".cursor", ".idea", ".windsurf"),
    "instructions": (
        *("CLAUDE.md", "CLAUDE.local.md", "AGENTS.md", "AGENTS.override.md", "GEMINI.md"),
        *(".cursorrules", ".github/copilot-instructions.md", ".github/instructions"),
    ),
}


def protected_paths(
    policy: Policy, role: Role, layout: Layout, state_dir: str, home: str
) -> Iterator[tuple[str, str]]:
    """Each path, with the words that say what it is."""
    root = policy.root
    yield f"{root}/{os.path.basename(policy.path)}", "the policy"
    yield state_dir, "the state folder"
    yield f"{root}/.seisin", "the state folder"
    yield f"{root}/{REPOSITORY_FOLDER}", "profiles"
    yield f"{home}/{USER_FOLDER}", "profiles"
    for path in installation():
        yield path, "seisin-linux's installation"
    for path in layout.trusted:
        yield path, "git's hooks and configuration"
    for scheme, provider in policy.providers:
        for at, word in enumerate(provider.command):
            path = os.path.join(root, home + word[1:] if word.startswith("~/") else word)
            if "{ref}" not in word and (("/" in word and at == 0) or os.path.isfile(path)):
                yield path, f"the key provider {scheme}"
    families = ["ide", "instructions"] if policy.protect_instructions else ["ide"]
    names = [name for f in families if f not in role.control_files for name in FAMILIES[f]]
    for tree in layout.trees:
        for name in (*_IN_EACH_TREE[1:], *names):
            yield f"{tree}/{name}", name
        if not os.path.isdir(f"{tree}/.git"):  # as a folder it holds git's data, too
            yield f"{tree}/.git", ".git"


def installation() -> list[str]:
    """All that this program is made of, its interpreter included."""
    paths = [PACKAGE, SHIPPED, sys.executable, os.path.dirname(os.__file__)]
    paths += (entry for entry in sys.path if entry.endswith(("site-packages", "dist-packages")))
    if sys.prefix != sys.base_prefix:
        paths += (f"{sys.prefix}/{name}" for name in ("bin", "lib", "pyvenv.cfg"))
    return paths
