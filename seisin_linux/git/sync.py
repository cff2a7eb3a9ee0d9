"""Keep a view and its repository in step.

The refs of both are remembered from the last time. What has changed in the view since then is the
role's work, and is published. What has changed in the repository is the others', and is taken in.
Each step can be repeated, so a run that is killed leaves nothing that the next cannot finish.
"""

import fcntl
import hashlib
import json
import os
import re
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import BinaryIO

from ..base.stored import restored
from ..policy.rules.git.git_layout import OURS, Checkout
from .check.judge import DeniedError, Updates, applied
from .check.keeping import keep, kept_commits
from .check.landing import OvertakenError
from .check.plumbing import (
    BRANCHES,
    HEAD,
    SYMBOLIC,
    TAGS,
    GitError,
    Refs,
    branch_of,
    checked_out,
    short,
    tips,
)
from .check.publication import Pack, Published, Publisher, publish
from .check.quarantine import large_file_path, receive_large_file
from .check.repository import BusyError, Repository, try_lock
from .launching import make_view
from .outline import Outline
from .replay import replay
from .view import COPIED_FILES, View

REFUSED = "refs/seisin/refused"  # in the view; its reflog keeps the earlier ones

_NOT_COPIED = ("refs/stash", "refs/bisect/", "refs/worktree/", "refs/rewritten/", "refs/seisin/")
_ATTEMPTS = 5  # a person's commit can come between the check and the move
_PATIENCE_IN_TURN = 300  # seconds for each step in the view, while other roles wait


@dataclass
class LastSync:
    repository: Refs = field(default_factory=dict)
    view: Refs = field(default_factory=dict)
    outline: str = ""  # a digest of what the view was configured from
    open: bool = True  # the view may hold work that is not published, or a killed git's locks
    private: str = ""  # how its stash and detached HEAD were when their bases were last kept
    # A publication that may have landed without being journalled: its run, updates and known tips.
    landing: tuple[str, Updates, list[str]] | None = None


def memory_folder(checkout: Checkout, role: str) -> str:
    return f"{checkout.folder}/{OURS}/memory/{role}"


class Sync:
    """Use it only with the role's memory folder locked."""

    def __init__(
        self,
        repository: Repository,
        view: View,
        who: Publisher,
        published: Callable[[Published], None],
    ):
        self._repository = repository
        self._view = view
        self._who = who
        self._published = published
        self._role = who.territory.rules.role.name
        self._file = f"{memory_folder(repository.checkout, self._role)}/refs.json"
        self.is_adrift = False  # after the last exchange
        self.memory = LastSync()
        damage = ValueError, TypeError, RecursionError
        with suppress(FileNotFoundError, *damage), open(self._file) as file:
            self.memory = restored(LastSync, json.load(file))

    @contextmanager
    def running(self) -> Iterator[None]:
        """Around a command that may change the view."""
        self._begin_change()
        with self._marker() as file:
            fcntl.flock(file, fcntl.LOCK_SH)
            yield

    @property
    def others_are_running(self) -> bool:
        """The view must then not change under them."""
        with self._marker() as file:
            return not try_lock(file.fileno())

    def _marker(self) -> BinaryIO:
        return open(f"{os.path.dirname(self._file)}/running", "ab")

    def prepare(self, outline: Outline) -> None:
        view, memory = self._view, self.memory
        checkout = self._repository.checkout
        make_view(checkout, self._role)
        if not view.holds(HEAD):
            memory = self.memory = LastSync()
            self._save()
            view.create(_copied(self._repository.refs()))
        elif memory.open:
            view.remove_locks()
        excludes = self._exclude_files()
        watched = [*excludes, f"{checkout.folder}/info/sparse-checkout"]
        watched += (f"{checkout.common}/{name}" for name in COPIED_FILES)
        sources = (view.folder, outline.sparse_patterns(), [_stamp(path) for path in watched])
        digest = hashlib.sha256(ascii(sources).encode()).hexdigest()
        if digest != memory.outline:
            self._begin_change()
            self._repository.read_settings()
            view.configure(outline, excludes)
            memory.outline = digest
            memory.view = memory.view or view.refs()
            self._save()

    def before_command(self) -> None:
        memory = self.memory
        if memory.open or _copied(self._repository.refs()) != memory.repository:
            self._begin_change()
            self.exchange()

    def unreported(self) -> tuple[str, dict[str, str]] | None:
        """The run and commits of a publication that landed while its supervisor was killed."""
        if not self.memory.landing:
            return None
        repository, (run, updates, known) = self._repository, self.memory.landing
        with repository.turn():  # the step that outlives a supervisor holds it
            published = tips(repository.refs())
        commits: dict[str, str] = {}
        for ref, new in updates.items():
            with suppress(GitError):  # its objects never arrived
                if new and not new.startswith(SYMBOLIC) and not repository.commits(new, published):
                    commits |= {id: ref for id, *_ in repository.commits(new, known)}
        self.memory.landing = None
        return run, commits

    def _begin_change(self) -> None:
        if not (self.memory.open and os.path.exists(self._file)):
            self.memory.open = True
            self._save()

    def exchange(
        self, *, settings: list[str] | None = None, moved: bool = False, fetched: bool = False
    ) -> None:
        """Publish, and take in. What is denied is taken back in the view, and then raised.

        `moved` says that the command changed files along with HEAD; `fetched`, that new tags came
        from a remote and stay in the view."""
        view = self._view
        if view.holds("rebase-merge", "rebase-apply/onto"):
            return  # its branch must hold still until the rebase is over
        refs = view.refs()
        if fetched:
            self.memory.view |= {name: id for name, id in refs.items() if name.startswith(TAGS)}
        requests = self._requests(refs)
        self.is_adrift = self._is_adrift(refs)
        if not requests and self.others_are_running:
            self._save()
            return
        try:
            latest = self._publish(refs, requests, settings or []) if requests else None
        except (DeniedError, GitError) as error:
            self.memory.landing = None if isinstance(error, DeniedError) else self.memory.landing
            kept = self._take_back(refs, requests, moved)
            if kept:
                error.add_note(f"Your commit is kept as {kept[:12]}, in {REFUSED}.")
            raise
        latest = latest or self._repository.refs()
        self._keep_bases(refs, latest)
        self._take_in(refs, latest)

    def _keep_bases(self, refs: Refs, latest: Refs) -> None:
        """A stash and the commits on a detached HEAD borrow objects from the repository."""
        view, repository = self._view, self._repository
        own = [refs[HEAD]] if self.is_adrift else []
        has_stash = "refs/stash" in refs
        state = ascii((own, has_stash and _stamp(f"{view.folder}/logs/refs/stash")))
        if state == self.memory.private:
            return
        with suppress(GitError):  # the next command tries again
            own += view.ask("rev-list", "-g", "refs/stash").split() if has_stash else []
            known = [*tips(latest), *kept_commits(repository, self._role, latest)]
            keep(repository, self._role, latest, view.boundary(own, known))
            self.memory.private = state

    def _is_adrift(self, refs: Refs) -> bool:
        """Is the role on a detached HEAD of its own, which nobody else sees?"""
        if branch_of(refs):
            return False
        return bool(branch_of(self.memory.view)) or self._view.holds("BISECT_LOG")

    def _requests(self, refs: Refs) -> dict[str, str | None]:
        seen = self.memory.view
        requests = {
            name: refs.get(name)
            for name in sorted({*refs, *seen})
            if name.startswith((BRANCHES, TAGS)) and refs.get(name) != seen.get(name)
        }
        if refs[HEAD] != seen[HEAD] and not self._is_adrift(refs):
            requests[HEAD] = refs[HEAD]
        return requests

    def _publish(self, refs: Refs, requests: Updates, settings: list[str]) -> Refs:
        repository = self._repository
        self._send_large_files()
        with repository.turn(), self._view.wrapper.within(_PATIENCE_IN_TURN):
            for _ in range(_ATTEMPTS):
                before = repository.refs()
                wanted = {
                    n: self._on_top(refs, n, new, before, settings) for n, new in requests.items()
                }
                updates = {name: new for name, new in wanted.items() if new != before.get(name)}
                if not updates:
                    return before
                self.memory.landing = (self._who.run, updates, tips(before))
                self._save()
                with suppress(OvertakenError), self._pack(updates, before) as pack:
                    published = publish(repository, self._who, before, updates, pack)
                    break
            else:
                raise BusyError("its refs keep moving")
        self._published(published)
        self.memory.landing = None
        for name, new in updates.items():
            if new and new != requests[name]:
                where = f"{short(name)} has moved meanwhile"
                self._view.wrapper.say(f"{where}; your work is on top of it, as {new[:12]}")
        return published.refs

    def _on_top(
        self, refs: Refs, name: str, new: str | None, before: Refs, settings: list[str]
    ) -> str | None:
        base, onto = self.memory.view.get(name), before.get(name)
        if not new or not onto or onto in (base, new) or name.startswith(TAGS):
            return new
        if any(each and each.startswith(SYMBOLIC) for each in (new, base, onto)):
            return new
        only_added = not self._view.commits(base, [new]) if base else name == branch_of(refs)
        return replay(self._view, new, base, onto, settings) if only_added else new

    @contextmanager
    def _pack(self, updates: Updates, before: Refs) -> Iterator[Pack | None]:
        known = tips(before)
        wanted = {id for id in updates.values() if id and not id.startswith(SYMBOLIC)} - {*known}
        if not wanted:
            yield None
            return
        with self._temporary_file() as file, ThreadPoolExecutor(1) as beside:
            packing = beside.submit(self._view.pack, wanted, known, file)
            yield lambda: packing.result() or file

    def _send_large_files(self) -> None:
        if not self._view.holds("lfs/objects"):
            return
        repository, view = self._repository, self._view
        store = os.path.join(
            repository.checkout.common, repository.settings.get("lfs.storage", "lfs")
        )
        listing = view.shell('find "$1" -type f', f"{view.folder}/lfs/objects")
        for id in re.findall(r"/([0-9a-f]{64})$", listing, re.M):
            if not os.path.exists(large_file_path(store, id)):
                with self._temporary_file() as file:
                    view.shell('cat "$1"', large_file_path(f"{view.folder}/lfs", id), output=file)
                    receive_large_file(store, file)

    def _temporary_file(self) -> BinaryIO:
        return tempfile.TemporaryFile(dir=os.path.dirname(self._file))

    def _take_in(self, refs: Refs, latest: Refs) -> None:
        view, memory, latest = self._view, self.memory, _copied(latest)
        wanted = {
            name: latest.get(name)
            for name in {*latest, *memory.repository, *refs}
            if name.startswith(BRANCHES) or latest.get(name) != memory.repository.get(name)
        }
        wanted[HEAD] = latest[HEAD]
        if self._is_adrift(refs):
            del wanted[HEAD]
        else:
            view.follow(checked_out(refs), checked_out(latest))
        view.set_refs(refs, wanted, "seisin: follow the repository")
        memory.view = applied(refs, {**wanted, HEAD: wanted.get(HEAD, memory.view[HEAD])})
        memory.repository, memory.open = latest, self.others_are_running
        self._save()

    def _take_back(self, refs: Refs, requests: Updates, moved: bool) -> str | None:
        """No edit is lost: the files go back only if the command moved them, and is kept whole."""
        view = self._view
        undo = {name: self.memory.view.get(name) for name in requests}
        restored = applied(refs, undo)
        latest = self._repository.refs()
        kept = None
        for id in requests.values():
            commit = id and not id.startswith(SYMBOLIC) and view.commit_named(id)
            if commit and view.commits(commit, tips(latest)):
                view.ask("update-ref", "--create-reflog", REFUSED, commit)
                kept = commit
        old, new = checked_out(restored), checked_out(refs)
        if moved and old != new:
            view.call("update-index", "-q", "--refresh")
            view.call("read-tree", "-m", "-u", *(each or view.empty_tree() for each in (new, old)))
        view.set_refs(refs, undo, "seisin: take back what was refused")
        view.unstage_foreign_files()
        self._take_in(restored, latest)
        return kept

    def _exclude_files(self) -> list[str]:
        """The person's lists go after ours, which would otherwise overrule them."""
        rules = self._who.territory.rules
        config = os.environ.get("XDG_CONFIG_HOME") or f"{rules.context.home}/.config"
        named = self._repository.settings.get("core.excludesfile", f"{config}/git/ignore")
        top, common = self._repository.checkout.top, self._repository.checkout.common
        paths = (os.path.join(top, os.path.expanduser(named)), f"{common}/info/exclude")
        return [path for path in paths if rules.judge("read", os.path.realpath(path)).allowed]

    def _save(self) -> None:
        with open(f"{self._file}.new", "w") as file:
            file.write(json.dumps(vars(self.memory)))
        os.replace(file.name, self._file)


def _copied(refs: Refs) -> Refs:
    return {name: id for name, id in refs.items() if not name.startswith(_NOT_COPIED)}


def _stamp(path: str) -> tuple[int, int] | None:
    try:
        info = os.stat(path)
    except OSError:
        return None
    return info.st_mtime_ns, info.st_size
