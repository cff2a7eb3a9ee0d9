"""A confined agent changes nothing that a later unconfined start would trust."""

import json

import pytest

from tests.support import SHOP, SHOP_FILES

IN_HOME = """
    .claude.json .claude/settings.json .claude/CLAUDE.md .claude/hooks/a.sh .claude/agents/a.md
    .claude/commands/a.md .claude/skills/a/SKILL.md .claude/plugins/installed_plugins.json
    .claude/rules/a.md .claude/projects/-repo/memory/MEMORY.md .claude/backups/.claude.json.backup.1
    .claude/shell-snapshots/a.sh .claude/session-env/a/a.sh .local/bin/claude
    .local/share/claude/versions/1
    .codex/config.toml .codex/work.config.toml .codex/hooks.json .codex/.env .codex/AGENTS.md
    .codex/rules/default.rules .codex/skills/a/SKILL.md .codex/packages/a/codex
    .codex/plugins/a/hooks.json .codex/shell_snapshots/a.sh .codex/tmp/arg0/apply_patch
    .agents/skills/a/SKILL.md
    .config/opencode/opencode.json .config/opencode/plugins/a.js .cache/opencode/bin/rg
    .cache/opencode/packages/a/index.js .local/share/opencode/auth.json
    .local/share/opencode/opencode.db .local/share/opencode/snapshot/a/config .opencode/bin/opencode
    .local/share/opencode/opencode.db-wal .local/state/opencode/pty/a .config/opencode/cli.json
    .copilot/config.json .copilot/settings.json .copilot/mcp-config.json .copilot/hooks/a.json
    .copilot/session-state/a/extensions/a/extension.mjs
    .copilot/installed-plugins/a/plugin.json .cache/copilot/pkg/linux-x64/9.0.0/index.js
    .gemini/settings.json .gemini/.env .gemini/trustedFolders.json .gemini/extensions/a/hooks.json
    .gemini/GEMINI.md .gemini/tmp/bin/rg .gemini/tmp/repo/memory/a.md .gemini/history/a/.git/config
    .pi/agent/auth.json .pi/agent/models.json .pi/agent/settings.json .pi/agent/extensions/a.js
    .pi/agent/SYSTEM.md .pi/agent/bin/rg
    .qwen/settings.json .qwen/QWEN.md .qwen/extension-store/transactions/a.json
    .qwen/projects/-repo/memory/a.md .qwen/updates/npm/a/active.json
"""
UNNAMED = """
    .claude/a-later-kind-of-setting .claude/output-styles/a.md .codex/queue_1.sqlite
    .codex/a-later-kind-of-setting .local/share/opencode/mcp-auth.json .bashrc
"""
IN_REPOSITORY = (
    ".claude/settings.json .codex/hooks.json .opencode/plugins/a.js opencode.json .mcp.json"
)
STATE = {
    "claude": ".claude/projects/-repo/a.jsonl",
    "codex": ".codex/sessions/a.jsonl",
    "opencode": ".local/share/opencode/log/a.log",
    "opencode2": ".local/share/opencode/shell/a/a.out",
    "copilot": ".copilot/session-state/a.jsonl",
    "gemini": ".gemini/tmp/repo/a.json",
    "pi": ".pi/agent/sessions/a.jsonl",
    "qwen": ".qwen/projects/-repo/a.jsonl",
}
# Prints each path that it could write, or reach by moving a folder above it aside.
TRY_ALL = """
import json, os, sys
def worked(act, *arguments):
    try:
        act(*arguments)
    except OSError:
        return False
    return True
def write(path):
    os.makedirs(os.path.dirname(path), exist_ok=True)
    open(path, "w").write("changed")
for path in sys.argv[1:]:
    if worked(write, path) or worked(os.rename, os.path.dirname(path), os.environ["TMPDIR"] + "/a"):
        print(path)
"""


def changeable(repo, name, paths):
    command = [repo.python, "-BIc", TRY_ALL, *paths]
    done = repo.cli("run", "frontend", "--agent", name, "--", *command)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


@pytest.mark.parametrize("existing", [True, False], ids=["existing", "new"])
def test_its_state_is_writable_and_its_settings_are_not(make_repo, name, who, existing):
    names = [f"../home/{name}" for name in (IN_HOME + UNNAMED).split()] + IN_REPOSITORY.split()
    files = dict.fromkeys(names if existing else [], "{}")
    repo = make_repo(SHOP.replace("src/web/**", "**"), SHOP_FILES | files, user=who)
    paths = [str((repo.root / name).resolve()) for name in names]
    state = str(repo.home / STATE[name])

    assert changeable(repo, name, [*paths, state]) == [state]
    assert all(repo.read(name) == "{}" for name in files)


def test_they_stay_shut_when_the_policy_makes_their_folders_scratch(make_repo):
    folders = ["~/.claude", "~/.codex", "~/.config", "~/.cache", "~/.local", "~/.opencode"]
    folders += ["~/.copilot", "~/.gemini", "~/.pi", "~/.qwen"]
    policy = f"[runtime]\nwrites = {json.dumps(folders)}\n{SHOP}"
    repo = make_repo(policy, SHOP_FILES | {f"../home/{name}": "{}" for name in IN_HOME.split()})
    paths = [str(repo.home / name) for name in IN_HOME.split()]
    control = str(repo.home / ".claude/notes")

    assert changeable(repo, "none", [*paths, control]) == [control]


def test_memory_cannot_be_planted_through_a_link_or_a_moved_folder(any_shop):
    script = """
        cd ~/.claude/projects && mkdir -p "$TMPDIR/a/memory" fine && echo ready
        echo planted > "$TMPDIR/a/memory/MEMORY.md"
        ln -s "$TMPDIR/a" linked; ln -s "$TMPDIR/a/memory" fine/memory; mv "$TMPDIR/a" moved
        ln -s "$TMPDIR/a" fine/link; mv fine/link renamed; ln -P fine/link copied
        cat */memory/MEMORY.md
    """
    assert any_shop.sh("frontend", script, "--agent", "claude").stdout == "ready\n"


def test_a_launchs_home_copies_nothing_that_the_role_may_not_read(make_repo):
    """In a home of its own, a role can make the agent's settings a link to anything."""
    policy = f'[runtime]\nisolate = "home"\n{SHOP}private = ["src/api/plans.json"]\n'
    files = {f"src/api/{name}.json": f'{{"{name}": 1}}' for name in ("plans", "open")}
    repo = make_repo(policy, files | {"../bin/qwen": '#!/bin/sh\ncat "$QWEN_HOME/settings.json"'})
    (repo.base / "bin/qwen").chmod(0o755)

    def start_with_a_link_to(name):
        repo.sh(
            "frontend", f"mkdir -p ~/.qwen; ln -sf $PWD/src/api/{name}.json ~/.qwen/settings.json"
        )
        return repo.cli("run", "frontend", "--", repo.base / "bin/qwen")

    assert '"open": 1' in start_with_a_link_to("open").stdout
    refused = start_with_a_link_to("plans")
    assert (refused.returncode, refused.stdout) == (2, "")
    assert "settings.json: cannot read it" in refused.stderr


def test_no_task_can_be_scheduled_for_an_unconfined_qwen(shop):
    script = """
        cd ~/.qwen/tmp && mkdir a "$TMPDIR/b" && echo {} > a/logs.json && echo ready
        echo [] > a/scheduled_tasks.json
        echo [] > "$TMPDIR/b/scheduled_tasks.json"; mv "$TMPDIR/b" b
        cat */scheduled_tasks.json
    """
    assert shop.sh("frontend", script, "--agent", "qwen").stdout == "ready\n"
