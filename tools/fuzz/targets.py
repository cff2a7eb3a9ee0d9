"""Every parser that we wrote, by the name that `--only` takes."""

from tools.fuzz import agents, files, git, injected, messages, records, repository, source, state

TARGETS = {
    "policy": files.POLICY,
    "patterns": files.PATTERNS,
    "codeowners": files.CODEOWNERS,
    "patches": files.PATCHES,
    "hooks": messages.HOOKS,
    "control": messages.CONTROL,
    "service": records.SERVICE,
    "proxy": messages.PROXY,
    "injected": injected.INJECTED,
    "ring": records.RING,
    "git-config": files.GIT_CONFIG,
    "key-files": files.KEY_FILES,
    "sockaddr": records.SOCKADDR,
    "git": git.GIT,
    "state": state.STATE,
    "agents": agents.AGENTS,
    "repository": repository.REPOSITORY,
    "source": source.SOURCE,
}
