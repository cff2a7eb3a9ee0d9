"""Serve one call of the wrapper: bring the view up to date, run the command, and publish."""

import os
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from functools import partial
from typing import NamedTuple

from ..base.text import printable
from ..policy.rules.git.git_layout import Checkout
from ..policy.rules.verdict import Rules
from . import commands, direct, wording
from .check.judge import DeniedError, Judge, Objection, Territory
from .check.ledger import RefLedger
from .check.plumbing import HEAD, GitError, Refs, TreeChange, branch_of, checked_out
from .check.publication import Published, Publisher
from .check.repository import PATIENCE, BusyError, Repository, locked
from .command_line import CommandLine, checkout_for, read_command_line
from .hook_environment import hook_environment
from .outline import Outline
from .preview import Previewer
from .sync import Sync, memory_folder
from .view import RoleGit, View
from .wrapper import Wrapper, WrapperGoneError

REFUSED = 1
FAILED = 128  # as git's own fatal errors


class ServedRun(NamedTuple):
    """The run that is served."""

    id: str
    folder: str
    observe: bool
    rules: Callable[[], Rules]
    denied: Callable[[Checkout, DeniedError], None]
    published: Callable[[Checkout, Published], None]
    published_earlier: Callable[[Checkout, str, dict[str, str]], None]  # by a run that was killed
    moving_head: Callable[[], AbstractContextManager[None]]  # around a command that does


class ServedCheckout(NamedTuple):
    """What is kept about one checkout for as long as the rules hold."""

    repository: Repository
    outline: Outline
    publisher: Publisher


class Service:
    def __init__(self, run: ServedRun):
        self._run = run
        self._places: dict[Checkout, ServedCheckout] = {}
        self._lock = threading.Lock()

    def serve(self, connection: socket.socket) -> None:
        with suppress(WrapperGoneError):
            wrapper = Wrapper(connection, f"{self._run.folder}/bin")
            try:
                self._serve(wrapper)
            except (GitError, BusyError, OSError) as error:
                wrapper.say(f"git failed: {printable(str(error))}")
                wrapper.exit(FAILED)

    def _serve(self, wrapper: Wrapper) -> None:
        if wrapper.git is None:
            raise GitError("it is not installed")
        rules = self._run.rules()
        line = read_command_line(wrapper.arguments, wrapper.cwd, wrapper.env)
        checkouts = rules.context.checkouts
        checkout = checkout_for(line, checkouts)
        if line.name == "clean" and not checkout:  # `git stash -u` starts it, on the view
            checkout = next((c for c in checkouts if line.git_dir == c.view(rules.role.name)), None)
        if checkout is None or line.name in commands.UNWRAPPED:
            wrapper.become([wrapper.git, *wrapper.arguments], {})
        elif rules.role.commit == "own":
            GitCommand(self._run, self._place(checkout, rules), wrapper, line).carry_out()
        elif refusal := self._why_not_direct(rules, checkout, wrapper, line):
            wrapper.say(refusal)
            wrapper.exit(REFUSED)
        else:
            settings = direct.settings_for(rules, checkout, self._run.folder)
            wrapper.become([wrapper.git, *settings, *wrapper.arguments], {})

    def _why_not_direct(
        self, rules: Rules, checkout: Checkout, wrapper: Wrapper, line: CommandLine
    ) -> str | None:
        if not rules.role.commit or self._run.observe or line.name in ("add", "commit"):
            return None
        git = RoleGit(
            wrapper, checkout.top, {"GIT_DIR": checkout.folder, "GIT_WORK_TREE": checkout.top}
        )
        line = commands.without_alias(line, git)
        try:
            return None if commands.only_reads(line) else direct.check_whole(rules, git, line)
        except DeniedError as error:
            self._run.denied(checkout, error)
            return wording.denial(rules, line.name, error, started=False)

    def _place(self, checkout: Checkout, rules: Rules) -> ServedCheckout:
        with self._lock:
            place = self._places.get(checkout)
            if place is None or place.publisher.territory.rules is not rules:
                context = rules.context
                alone = context.root != rules.policy.root and checkout == context.checkouts[0]
                territory = Territory(rules, checkout.top)
                place = self._places[checkout] = ServedCheckout(
                    repository=Repository(checkout, rules),
                    outline=Outline(rules, checkout.top),
                    publisher=Publisher(run=self._run.id, territory=territory, alone=alone),
                )
            return place


class GitCommand:
    """One git command of a role with `commit = "own"`."""

    def __init__(self, run: ServedRun, place: ServedCheckout, wrapper: Wrapper, line: CommandLine):
        self._run = run
        self._place = place
        self._wrapper = wrapper
        self._line = line
        self._checkout = place.repository.checkout
        self._territory = place.publisher.territory
        self._rules = self._territory.rules
        self._view = View(wrapper, place.repository, self._territory)

    def carry_out(self) -> None:
        with ExitStack() as running:
            with self._syncing() as sync:
                if not sync.others_are_running:
                    if late := sync.unreported():
                        self._run.published_earlier(self._checkout, *late)
                    sync.prepare(self._place.outline)
                    self._reporting("of an earlier command", sync.before_command)
                self._line = commands.without_alias(self._line, self._view)
                if reads := commands.only_reads(self._line):
                    self._wrapper.become(self._argv(), self._variables())
                else:
                    running.enter_context(sync.running())
            if not reads:
                self._wrapper.exit(self._change(sync.memory.repository, running))

    @contextmanager
    def _syncing(self) -> Iterator[Sync]:
        """The lock is not held while a command runs, as it may be waiting for another's output."""
        with locked(memory_folder(self._checkout, self._rules.role.name), PATIENCE) as lock:
            if lock is None:
                raise BusyError(f"the role's view has been in use for {PATIENCE} seconds")
            yield Sync(self._place.repository, self._view, self._place.publisher, self._tell)

    def _change(self, refs: Refs, running: ExitStack) -> int:
        line, moves = self._line, commands.moves_files(self._line)
        with self._run.moving_head() if moves else nullcontext():
            may_start = self._may_start(refs)
            status = self._wrapper.run(self._argv(), self._variables()) if may_start else REFUSED
            if may_start and line.name not in commands.KEEPING_THE_INDEX_SPARSE:
                self._view.hide_foreign_files()
            with self._syncing() as sync:
                running.close()
                fetched = line.name in commands.FETCHING
                exchange = partial(
                    sync.exchange, settings=line.settings, moved=moves, fetched=fetched
                )
                refusal = self._reporting(line.name, exchange)
        if may_start and status and line.name in commands.NAMING_FILES:
            self._name_owners()
        if not status and line.name == "commit" and sync.is_adrift:
            self._wrapper.say("HEAD is detached: others see this commit once a branch holds it")
        return status or refusal

    def _may_start(self, refs: Refs) -> bool:
        if why := commands.why_unsupported(self._line):
            self._wrapper.say(why)
            return False
        try:
            self._preview(refs)
        except DeniedError as error:
            self._deny(self._line.name, error, started=False)
            return False
        return True

    def _preview(self, refs: Refs) -> None:
        who, foreign = self._place.publisher, self._territory.foreign
        if not refs:
            return
        preview = Previewer(self._view, self._line, checked_out(refs)).preview()
        ref = branch_of(refs) or HEAD
        judge = Judge(
            self._view,
            self._territory,
            RefLedger(self._checkout.common, self._rules.role.name),
            refs,
        )
        if files := foreign(preview.edited):
            raise DeniedError(Objection.CONTENT, ref, "it would write foreign files", files)
        if preview.reset_to and self._view.head() == refs[HEAD]:
            judge.check({ref: preview.reset_to})
        if (files := foreign(preview.checked_out)) and not who.alone:
            raise DeniedError(Objection.SHARED_TREE, ref, "it would change foreign files", files)
        if files := foreign(preview.copied):
            raise DeniedError(Objection.HISTORY, ref, "it would commit foreign files anew", files)
        for commit in preview.brought if who.alone else ():
            try:
                judge.check_new_commits(ref, commit)
            except DeniedError as error:
                why = "it would bring commits that the repository does not have"
                raise DeniedError(Objection.UNPUBLISHED, ref, why, error.files) from None

    def _argv(self) -> list[str]:
        assert self._wrapper.git
        return [
            self._wrapper.git,
            *commands.adapted(self._line, self._place.outline, self._view).words,
        ]

    def _variables(self) -> dict[str, str]:
        own = self._wrapper.env.get("GIT_WORK_TREE")
        variables = {**self._view.variables, **({"GIT_WORK_TREE": own} if own else {})}
        if commands.starts_git_again(self._line):
            variables |= hook_environment(self._view, self._run.folder)
        return variables

    def _reporting(self, command: str, step: Callable[[], None]) -> int:
        """Do a step that publishes, and tell the role if it fails. Returns a status."""
        try:
            step()
        except DeniedError as error:
            self._deny(command, error, started=True)
            return REFUSED
        except BusyError as error:
            self._wrapper.say(
                f"not published yet: {printable(str(error))}. Your work is kept, and your next git "
                "command tries again."
            )
            return REFUSED
        except GitError as error:
            self._wrapper.say(
                " ".join([f"not published: {printable(str(error))}.", *wording.notes(error)])
            )
            return REFUSED
        return 0

    def _deny(self, command: str, error: DeniedError, *, started: bool) -> None:
        self._run.denied(self._checkout, error)
        self._wrapper.say(wording.denial(self._rules, command, error, started=started))

    def _tell(self, published: Published) -> None:
        self._run.published(self._checkout, published)
        if published.written:
            self._wrapper.say(f"foreign files brought up to date: {published.written:,}")

    def _name_owners(self) -> None:
        """Git says of a foreign file only that it is outside the sparse checkout, or ignored."""
        arguments, top = self._line.parsed(), self._checkout.top
        words = (*arguments.operands, *arguments.paths)
        named = (os.path.normpath(os.path.join(self._line.cwd, word)) for word in words)
        paths = (
            path.removeprefix(f"{top}/")
            for path in named
            if path.startswith(f"{top}/") and os.path.lexists(path)
            if not (os.path.isdir(path) and self._rules.may_write_in(path))
        )
        if files := self._territory.foreign(map(TreeChange.of, paths)):
            error = DeniedError(Objection.CONTENT, HEAD, "it names foreign files", files)
            self._run.denied(self._checkout, error)
            self._wrapper.say(wording.owners(self._rules, error))
