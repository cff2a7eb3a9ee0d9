"""Every parser that we wrote, by the name that `--only` takes."""

from tools.fuzz import files, injected, messages, records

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
}
