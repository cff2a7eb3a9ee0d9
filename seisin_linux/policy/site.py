"""Facts about the place where a policy applies, gathered once so that verdicts can be pure."""

import os


def state_dir_for(root: str, given: str | None) -> str:
    return os.path.realpath(given or os.path.join(root, ".seisin"))
