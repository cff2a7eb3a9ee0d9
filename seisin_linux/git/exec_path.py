"""Keep the wrapper first on the PATH of what git itself starts.

Git puts its exec path in front, and that folder holds the real `git`. A hook that unsets GIT_DIR,
as lint-staged does, would then work on the real git folder, and be denied.
"""

import hashlib
import os
import threading

from .view import RoleGit

_lock = threading.Lock()


def exec_path_without_git(git: RoleGit, run_folder: str) -> str:
    """A folder of links to git's other programs. It is made once in a run."""
    name = hashlib.sha256(os.fsencode(git.wrapper.git or "")).hexdigest()[:12]
    folder = f"{run_folder}/git-core-{name}"
    if os.path.isdir(folder):
        return folder
    real = git.ask("--exec-path").removesuffix("\n")
    programs = set(os.listdir(real)) - {"git"}
    with _lock:
        if not os.path.isdir(folder):
            os.mkdir(f"{folder}.new")
            for program in programs:
                os.symlink(f"{real}/{program}", f"{folder}.new/{program}")
            os.rename(f"{folder}.new", folder)
    return folder
