"""Keep the wrapper first on the PATH of what git itself starts.

Git puts its exec path in front, and that folder holds the real `git`. Node's process libraries do
the same with Node's folder, which may be /usr/bin. A hook that unsets GIT_DIR would then work on
the real git folder. lint-staged does, and discards unstaged edits although it could not save them.
"""

import hashlib
import json
import os
import threading

from .view import RoleGit

_lock = threading.Lock()
_PRELOAD = """\
const processes = require("child_process");
for (const name of ["spawn", "spawnSync"]) {
  const real = processes[name];
  processes[name] = (file, ...rest) => real(file === "git" ? %s : file, ...rest);
}
require("module").syncBuiltinESMExports();
"""


def hook_environment(git: RoleGit, run_folder: str) -> dict[str, str]:
    env = git.wrapper.env
    folder = _exec_path_without_git(git, run_folder)
    preload = "--require " + json.dumps(f"{folder}/preload.cjs", ensure_ascii=False)
    options = env.get("NODE_OPTIONS", "")
    return {
        "GIT_EXEC_PATH": env.get("GIT_EXEC_PATH", folder),
        "NODE_OPTIONS": options if preload in options else f"{preload} {options}",
    }


def _exec_path_without_git(git: RoleGit, run_folder: str) -> str:
    """A folder of links to git's other programs, with Node's preload. It is made once in a run."""
    name = hashlib.sha256(os.fsencode(git.wrapper.git or "")).hexdigest()[:12]
    folder = f"{run_folder}/git-core-{name}"
    if os.path.isdir(folder):
        return folder
    real = git.ask("--exec-path").removesuffix("\n")
    programs = [program for program in os.listdir(real) if program.startswith(("git-", "merge"))]
    with _lock:
        if not os.path.isdir(folder):
            os.mkdir(f"{folder}.new")
            for program in programs:
                os.symlink(f"{real}/{program}", f"{folder}.new/{program}")
            with open(f"{folder}.new/preload.cjs", "x") as file:
                file.write(_PRELOAD % json.dumps(f"{run_folder}/bin/git"))
            os.rename(f"{folder}.new", folder)
    return folder
