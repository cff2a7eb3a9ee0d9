"""What a launch prepares for git. Every run that commits loads this, so it imports little."""

import os
import shlex
from collections.abc import Mapping

from ..base.errors import Refusal
from ..base.installation import PACKAGE
from ..policy.rules.git_layout import Checkout
from ..policy.rules.verdict import Rules

WRAPPER = f"{PACKAGE}/git/wrapper.{os.uname().machine}.bin"


def make_views(rules: Rules) -> None:
    """A view must exist before the launch, as a Landlock rule needs an inode."""
    for checkout in rules.context.checkouts if rules.role.commit == "own" else ():
        try:
            make_view(checkout, rules.role.name)
        except OSError as error:
            cause = f"cannot make the role's view of git: {error.strerror}"
            fix = "check the owner and the permissions of git's folder"
            raise Refusal(cause, fix, file=checkout.view(rules.role.name)) from None


def make_view(checkout: Checkout, role: str) -> None:
    """Only its folders and links. They are made aside, as we follow no path that a role can."""
    view = checkout.view(role)
    if os.path.lexists(view) or not os.path.isfile(f"{checkout.folder}/HEAD"):
        return
    fresh = f"{view}.{os.urandom(6).hex()}"
    for name in ("objects/info", "objects/pack", "refs/heads", "refs/tags", "info"):
        os.makedirs(f"{fresh}/{name}")
    if os.path.isdir(f"{checkout.common}/rr-cache"):  # which switches rerere on
        os.mkdir(f"{fresh}/rr-cache")
    for name in ("hooks", "info/attributes", "shallow", "modules"):
        target = f"{checkout.folder if name == 'modules' else checkout.common}/{name}"
        os.symlink(os.path.relpath(target, os.path.dirname(f"{view}/{name}")), f"{fresh}/{name}")
    try:
        os.rename(fresh, view)
    except OSError:
        if not os.path.isdir(view):
            raise
        import shutil

        shutil.rmtree(fresh)  # another run of the role was quicker


def install_wrapper(folder: str, control: str, env: Mapping[str, str]) -> dict[str, str]:
    """Put the wrapper in the run's folder. Returns the variables that keep it on the PATH."""
    try:
        with open(WRAPPER, "rb") as file:
            program = file.read()
    except OSError as error:
        cause = f"cannot read the wrapper for git: {error.strerror}"
        raise Refusal(cause, "install seisin-linux again", file=WRAPPER) from None
    with open(os.open(f"{folder}/bin/git", os.O_WRONLY | os.O_CREAT, 0o700), "wb") as copy:
        copy.write(program)
    os.symlink(control, f"{folder}/bin/git.socket")
    # Debian's /etc/profile replaces PATH, and Codex runs each command in a login shell.
    own = shlex.quote(f"{folder}/bin")
    script = f'case ":$PATH:" in *:{own}:*) ;; *) PATH={own}:$PATH ;; esac\n'
    script += f". {shlex.quote(env['BASH_ENV'])}\n" if env.get("BASH_ENV") else ""
    with open(f"{folder}/bash-env", "xb") as start_up:
        start_up.write(os.fsencode(script))
    return {"BASH_ENV": f"{folder}/bash-env"}
