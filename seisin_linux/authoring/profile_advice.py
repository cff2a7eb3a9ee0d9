"""Which profile would allow a path: one that exists, or else the lines of a new one."""

import os
import re
from collections.abc import Iterable

from ..base.errors import Refusal
from ..policy.rules import profiles
from ..policy.rules.context import CREDENTIALS
from ..policy.rules.paths import ancestors, base_of, moved, place, within
from ..policy.rules.patterns import split
from ..policy.rules.profiles import Profile
from ..policy.rules.verdict import Rules
from .edit import can_spell, literal

# Folders of HOME in which each program keeps a folder of its own.
_SHARED = (".cache", ".config", ".local/share", ".local/state", ".local")
# What a login, a shell or git runs or obeys, outside every run.
_TRUSTED = (
    *(".bashrc", ".bash_profile", ".bash_login", ".bash_logout", ".bash_aliases", ".profile"),
    *(".zshrc", ".zshenv", ".zprofile", ".zlogin", ".gitconfig", "bin", ".local/bin"),
    *(".config/autostart", ".config/environment.d", ".config/fish", ".config/git"),
    *(".config/systemd", ".local/share/systemd", ".local/share/applications"),
)
_NAMED = 3


def existing_profile(rules: Rules, action: str, path: str, program: str) -> str | None:
    """How to use a profile that grants the path, if there is one that the role lacks."""
    path = _aimed_at(rules, path, program)
    context, used = rules.context, {profile.name for profile in rules.profiles}
    names = [
        name
        for name in profiles.profile_names(context.root, context.home)
        if name not in used and _grants(rules, _profile(rules, name), action, path)
    ]
    if not names:
        return None
    if names[0] in profiles.agent_profiles():
        return f"the profile of {names[0]} allows it: start the run with `--agent {names[0]}`"
    first, *others = (f'"{name}"' for name in names[:_NAMED])
    choice = f"{first} (or {', '.join(others)})" if others else first
    return f"a profile allows it: add {choice} to `profiles` of {rules.role.name}"


def new_profile(rules: Rules, path: str, program: str) -> str:
    """The line of a profile that lets a program write outside the repository."""
    context = rules.context
    is_device = path.startswith("/dev/")
    nearest = next(filter(os.path.lexists, (path, *ancestors(path))))
    if path.startswith(("/proc/", "/sys/")) or not os.access(nearest, os.W_OK):
        return "no profile would help: point the program at a place under $TMPDIR"
    wanted = path if is_device else _own_place(rules, _aimed_at(rules, path, program))
    if within(context.root, wanted) or within(context.home, wanted) or not can_spell(wanted):
        return "no narrow profile covers it: point the program at a place under $TMPDIR"
    entry = f"~{wanted[len(context.home) :]}" if within(wanted, context.home) else wanted
    entry += "/**" if wanted != path or os.path.isdir(path) else ""
    line = f"{'devices' if is_device else 'writes'} = [{literal(entry)}]"
    name = _free_name(rules, wanted)
    file = f"{profiles.REPOSITORY_FOLDER}/{name}.toml"
    role = rules.role.name
    return f'to allow it, put `{line}` in {file}, and add "{name}" to `profiles` of {role}'


def settings_folder(rules: Rules, path: str, program: str) -> str | None:
    """`~/.config/NAME`, for a path in it."""
    folder, name = os.path.split(_own_place(rules, _aimed_at(rules, path, program)))
    is_settings = folder == f"{rules.context.home}/.config" and can_spell(name)
    return f"~/.config/{name}" if is_settings else None


def _profile(rules: Rules, name: str) -> Profile:
    try:
        return profiles.find_profile(name, rules.context.root, rules.context.home) or Profile(name)
    except Refusal:  # a broken profile is reported to the role that names it
        return Profile(name)


def _grants(rules: Rules, profile: Profile, action: str, path: str) -> bool:
    """A folder on the way to a grant counts too, as a program makes that first."""
    context, names = rules.context, split(path)
    texts = (*profile.writes, *profile.devices, *(profile.reads if action == "read" else ()))
    for text in texts:
        pattern = place(text, context.root, context.own_home or context.home, os.environ)
        pattern = moved(pattern, os.path.realpath(base_of(pattern)))
        leads_there = not os.path.lexists(path) and pattern.prefix[: len(names)] == names
        if pattern.covers(names) or leads_there:
            return True
    return False


def _in_home(rules: Rules, names: Iterable[str]) -> list[str]:
    return [f"{rules.context.home}/{name}" for name in names]


def _aimed_at(rules: Rules, path: str, program: str) -> str:
    """A program that was denied `~/.cache` itself most likely wanted `~/.cache/PROGRAM`."""
    is_shared = path in _in_home(rules, _SHARED)
    return f"{path}/{program}" if is_shared and re.fullmatch(r"\w[\w.-]*", program) else path


def _own_place(rules: Rules, path: str) -> str:
    """The program's own folder or file around a path: `~/.tool` for `~/.tool/logs/today`."""
    home = rules.context.home
    for folder in (*_in_home(rules, _SHARED), home):
        if path.startswith(f"{folder}/"):
            name = path[len(folder) + 1 :].partition("/")[0]
            if folder != home or name.startswith("."):
                return f"{folder}/{name}"
    folder = os.path.dirname(path)
    return path if within(rules.context.root, folder) or within(home, folder) else folder


def is_trusted(rules: Rules, path: str) -> bool:
    """Would the profile for this path open something that programs outside a run rely on?"""
    secret = (name for name in CREDENTIALS if name != ".config")
    searched = (each for each in os.environ.get("PATH", "").split(":") if each.startswith("/"))
    places = [*_in_home(rules, (*_TRUSTED, *secret)), *map(os.path.realpath, searched)]
    own = _own_place(rules, path)
    is_shared = own in _in_home(rules, _SHARED)
    return any(within(path, each) or (within(each, own) and not is_shared) for each in places)


def _free_name(rules: Rules, path: str) -> str:
    """A profile in the repository would take the place of another of its name."""
    name = "-".join(re.findall(r"[a-z0-9]+", os.path.basename(path).lower()))[:40] or "own"
    taken = profiles.profile_names(rules.context.root, rules.context.home)
    while name in taken:
        name += "-more"
    return name
