"""What a role's git says to its supervisor, and the files of git's that a launch reads.

A role chooses the program that answers as git, so each answer is the role's own bytes.
"""

import os
import struct
import subprocess
from contextlib import suppress
from types import SimpleNamespace

from seisin_linux.git import commands
from seisin_linux.git.check.judge import DeniedError, Judge, Territory
from seisin_linux.git.check.ledger import RefLedger
from seisin_linux.git.check.plumbing import HEAD, SYMBOLIC, Done, GitError
from seisin_linux.git.check.repository import Repository
from seisin_linux.git.command_line import checkout_for, read_command_line
from seisin_linux.git.preview import Previewer
from seisin_linux.git.sync import Sync, memory_folder
from seisin_linux.git.view import View
from seisin_linux.git.wrapper import Wrapper, WrapperGoneError
from seisin_linux.policy.rules.git.git_index import tracked_paths
from tools.fuzz.engine import Target, grouped
from tools.fuzz.files import make_shop, refusing, saved
from tools.fuzz.messages import as_json, framed, having_sent

_ONE, _TWO = "1" * 40, "2" * 40
_REFS = {HEAD: f"{SYMBOLIC}refs/heads/main", "refs/heads/main": _ONE}


def _shop(folder):
    subprocess.run(["git", "init", "-q"], check=True)
    rules = make_shop(folder)
    return Repository(rules.context.checkouts[0], rules), Territory(rules, str(folder))


def _view(repository, territory, answer):
    """A view whose git gives one answer to every question."""
    wrapper = SimpleNamespace(git="git", call=lambda *_: Done(0, answer, b""))
    return View(wrapper, repository, territory)


def _command(folder):
    repository, territory = _shop(folder)
    view = _view(repository, territory, b"")

    def feed(data):
        with having_sent(data if data[:4] == b"git " else framed(b"git", data)) as (_, connection):
            try:
                wrapper = Wrapper(connection, "/none")
            except WrapperGoneError:
                return "not our wrapper"
        line = read_command_line(wrapper.arguments, wrapper.cwd, wrapper.env)
        checkout_for(line, [repository.checkout])
        assert not (commands.only_reads(line) and commands.moves_files(line))
        commands.why_unsupported(line)
        with suppress(GitError):
            Previewer(view, line, _ONE).preview()

    return feed


def _answers(folder):
    repository, territory = _shop(folder)
    ledger = RefLedger(repository.checkout.common, "frontend")
    lines = [
        read_command_line(text.split(), str(folder), {})
        for text in ("co", "merge a", "rebase a", "checkout a -- b", "reset --hard a", "stash pop")
    ]

    def feed(data):
        view = _view(repository, territory, data)
        judge = Judge(view, territory, ledger, _REFS)

        def publish():
            judge.check_form(updates := view.refs())
            for word in (*updates, *(new.removeprefix(SYMBOLIC) for new in updates.values())):
                assert word[0] != "-" and not set(word) & set("\0\n\t ")

        steps = [
            publish,
            view.unstage_foreign_files,
            view.hide_foreign_files,
            lambda: view.follow(_ONE, _TWO),
            lambda: view.boundary([_ONE], [_TWO]),
            lambda: judge.check_new_commits(HEAD, _TWO),
            *(Previewer(view, commands.without_alias(line, view), _ONE).preview for line in lines),
        ]
        for step in steps:
            with suppress(GitError, DeniedError):
                step()

    return feed


def _index(folder):
    (folder / ".git").mkdir()

    def parse(data):
        saved(folder / ".git/index", data)
        assert all(path and b"\0" not in path for path in tracked_paths(str(folder)))

    return refusing(parse)


def _memory(folder):
    repository, territory = _shop(folder)
    os.makedirs(place := memory_folder(repository.checkout, "frontend"))
    view = _view(repository, territory, b"")

    def feed(data):
        saved(f"{place}/refs.json", data)
        memory = Sync(repository, view, SimpleNamespace(territory=territory), print).memory
        _, updates, known = memory.landing or ("", {}, [])
        names = (*memory.view.values(), *memory.repository.values(), *updates, *known)
        assert all(isinstance(name, str) for name in names)
        return None if memory.view else "begun afresh"

    return feed


def _called(words, variable=b"PATH=/usr/bin"):
    return b"\0".join([b".", variable, b"", *words.split(), b""])


def _entry(name, version):
    entry = bytes(60) + struct.pack(">H", len(name))
    return entry + b"\0%b\0" % name if version == 4 else entry + name.ljust(18, b"\0")


def _index_of(version, rest=b""):
    entries = _entry(b"src/api/a.js", version) + _entry(b"src/web/b.js", version)
    return struct.pack(">4sII", b"DIRC", version, 2) + entries + rest + bytes(20)


_CHANGE = f":100644 120000 {_ONE} {_TWO} M\0"
GIT = grouped(
    {
        "command": Target(
            _command,
            [
                _called(b"-C src -c a.b=c commit -am why"),
                _called(b"--git-dir=.git checkout -b topic main -- src/web", b"GIT_DIR=.git"),
                _called(b"rebase --onto a b c -Xours"),
                _called(b"reset --hard HEAD~1"),
                _called(b"cherry-pick -m 1 a..b"),
                _called(b"stash push -u -- src"),
                framed(b"git", _called(b"restore --source=a -SW web/link/a")),
            ],
            [*map(str.encode, sorted(commands.KNOWN)), *b"- -- -C -c --abort --continue".split()],
        ),
        "answers": Target(
            _answers,
            [
                f"*{_TWO} refs/heads/main \n {_ONE} refs/tags/v1 \n".encode(),
                f" {_ONE} refs/remotes/o/HEAD refs/remotes/o/main\n".encode(),
                f"{_CHANGE}src/web/a\0{_CHANGE}src/api/a\0".encode(),
                b"H src/web/cart.js\0S src/api/prices.js\0",
                f"{_TWO} {_ONE}\n-{_ONE}\n".encode(),
                b"checkout -b 'a b'\n",
            ],
            [b"HEAD", b"refs/heads/", b"ref: ", b"160000", b"000000", b".git/", b"0" * 40],
        ),
        "index": Target(
            _index,
            [_index_of(2), _index_of(4), _index_of(3, b"link\0\0\0\x14" + bytes(20))],
            [b"link", b"\xff" * 4, b"\x40\0"],
        ),
        "memory": Target(
            _memory,
            as_json({"repository": _REFS, "view": _REFS, "landing": ["run", _REFS, [_ONE]]}),
        ),
    }
)
