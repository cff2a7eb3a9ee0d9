"""What a launch prepares for git. Every run loads this, so it imports little."""

import os
from collections.abc import Mapping
from contextlib import suppress

from ..base.errors import Refusal
from ..base.installation import PACKAGE
from ..policy.rules.git.git_layout import Checkout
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
    """Only the folder and its links. Nothing deeper is touched, where a role could lay a path."""
    if not os.path.isfile(f"{checkout.folder}/HEAD"):
        return
    view = checkout.view(role)
    os.makedirs(view, exist_ok=True)
    for target in (f"{checkout.common}/hooks", f"{checkout.folder}/modules"):
        link = f"{view}/{os.path.basename(target)}"
        with suppress(FileExistsError, FileNotFoundError):  # another run of the role was quicker
            if os.path.isdir(target):
                os.symlink(os.path.relpath(target, view), link)
            elif os.path.islink(link):
                os.unlink(link)  # programs that walk the repository fail on a link to nowhere


def needs_wrapper(rules: Rules) -> bool:
    """A role that cannot commit needs it only under Git LFS."""
    checkouts = rules.context.checkouts
    return any(rules.role.commit or os.path.isdir(f"{each.common}/lfs") for each in checkouts)


def install_wrapper(folder: str, control: str, env: Mapping[str, str]) -> dict[str, str]:
    """Put the wrapper in the run's folder. Returns the variables that keep it on the PATH."""
    import shlex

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
