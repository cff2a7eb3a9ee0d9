"""What git's configuration makes an unconfined git read or run, found as git-config(1) says."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping

from ....base.errors import Refusal
from ....base.files import read_limited
from ..paths import named_files

MAX_BYTES = 1024 * 1024
MAX_INCLUDES = 100  # files that one configuration takes in

Setting = tuple[str, str]  # `section.key` in lower case and without a subsection, and the value

_INCLUDES = ("include.path", "includeif.path")
_PATHS = ("core.hookspath", "core.attributesfile", "init.templatedir")
# Commands that git starts without being asked for them by name, as it is for an alias.
_COMMANDS = (
    *("core.fsmonitor", "core.sshcommand", "core.askpass", "core.editor", "core.pager"),
    *("sequence.editor", "credential.helper", "gpg.program", "hook.command", "merge.driver"),
    *("diff.external", "diff.command", "diff.textconv"),
    *("filter.clean", "filter.smudge", "filter.process"),
)
_INTERPRETERS = ("sh", "bash", "dash", "zsh", "env", "node", "perl", "python", "ruby")


class Configuration:
    """The settings that apply to every repository of this user."""

    def __init__(self, home: str, environ: Mapping[str, str]):
        self._home = home
        self._prefix = _prefix_of_git(environ)
        # An unconfined git may lack a variable that replaces a file, so the usual ones count too.
        named = [environ.get("GIT_CONFIG_SYSTEM"), environ.get("GIT_CONFIG_GLOBAL")]
        if folder := environ.get("XDG_CONFIG_HOME"):
            named.append(f"{folder}/git/config")
        self._files = ["/etc/gitconfig", f"{self._prefix}/etc/gitconfig"]
        self._files += (f"{home}/.gitconfig", f"{home}/.config/git/config")
        self._files += filter(None, named)
        self._given = list(_from_variables(environ))

    def trusted_in(self, tree: str, own_files: Iterable[str]) -> Iterator[str]:
        """The files and folders that git trusts in a working tree, where it runs its commands."""
        for path in (*own_files, *self._files):
            yield from self._file(os.path.join(tree, path), tree, set())
        yield from self._pointed_at(self._given, tree, tree, set())

    def _file(self, path: str, tree: str, seen: set[str]) -> Iterator[str]:
        if path in seen:
            return
        if len(seen) > MAX_INCLUDES:
            cause = f"git's configuration includes more than the limit of {MAX_INCLUDES} files"
            raise Refusal(cause, "join some of them", file=path)
        seen.add(path)
        yield path
        yield from self._pointed_at(settings_in(path), os.path.dirname(path), tree, seen)

    def _pointed_at(
        self, settings: Iterable[Setting], folder: str, tree: str, seen: set[str]
    ) -> Iterator[str]:
        for key, text in settings:
            if key not in (*_INCLUDES, *_PATHS, *_COMMANDS) or not (value := self._expanded(text)):
                continue
            if key in _INCLUDES:
                yield from self._file(os.path.join(folder, value), tree, seen)
            elif key in _PATHS:
                yield os.path.join(tree, value)
            else:
                yield from named_files(_words(value.removeprefix("!")), tree, self._home)

    def _expanded(self, text: str) -> str:
        """A value of git's type `pathname`."""
        text = text.removeprefix(":(optional)")
        if text.startswith("%(prefix)/"):
            return os.path.join(self._prefix, text.removeprefix("%(prefix)/"))
        if text == "~" or text.startswith("~/"):
            return self._home + text[1:]
        return os.path.expanduser(text)


def _prefix_of_git(environ: Mapping[str, str]) -> str:
    """Where git is installed. One from conda or Homebrew keeps its system file there."""
    programs = (f"{folder}/git" for folder in os.get_exec_path(environ) if folder.startswith("/"))
    program = next(filter(os.path.isfile, programs), "/usr/bin/git")
    return os.path.dirname(os.path.dirname(os.path.realpath(program)))


def _from_variables(environ: Mapping[str, str]) -> Iterator[Setting]:
    for name, key in environ.items():
        if name.startswith("GIT_CONFIG_KEY_"):
            parts = key.lower().split(".")
            yield f"{parts[0]}.{parts[-1]}", environ.get(name.replace("KEY", "VALUE", 1), "")


def _words(command: str) -> list[str]:
    """Those that may name a file. `clean` does in `sh clean`, but not in `git-lfs clean`."""
    import shlex

    try:
        words = shlex.split(command)
    except ValueError:  # an open quote, at which the shell fails too
        return []
    if words and os.path.basename(words[0]).rstrip("0123456789.") in _INTERPRETERS:
        return words
    return words[:1] + [word for word in words[1:] if "/" in word or "." in word]


def settings_in(path: str) -> Iterator[Setting]:
    section = ""
    text = read_if_there(path).lstrip("\ufeff").replace("\r\n", "\n")
    for line in text.replace("\\\n", "").split("\n"):
        line = line.strip()
        if line.startswith("["):
            section = re.split(r'[\s."\]]', line[1:], maxsplit=1)[0].lower()
            line = line.partition('"]' if '"]' in line else "]")[2]
        key, equals, value = line.partition("=")
        if equals:
            yield f"{section}.{key.strip().lower()}", _unquoted(value)


def _unquoted(value: str) -> str:
    text: list[str] = []
    quoted = False
    characters = iter(value.strip())
    for character in characters:
        if character == '"':
            quoted = not quoted
        elif character in "#;" and not quoted:
            return "".join(text).rstrip()
        else:
            text.append(next(characters, "") if character == "\\" else character)
    return "".join(text)


def read_if_there(path: str) -> str:
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return ""
    data = read_limited(path, MAX_BYTES)
    if b"\0" in data:
        raise Refusal("it holds a NUL byte", "mend or remove this file of git's", file=path)
    return os.fsdecode(data)
