"""A run's record, as its supervisor keeps it from the launch to the end."""

import os
from collections.abc import Callable, Iterable, Sequence

from ..base.errors import Refusal
from ..base.variables import RUN_ID
from ..policy.rules.paths import within
from ..policy.rules.verdict import Rules
from ..sandbox.broker.write_hook import WriteHook
from ..sandbox.plan import Plan
from .hook import KeepingHook
from .notes import MISSED
from .pruning import tidy
from .scope import RecordScope
from .settling import Settler
from .store import Blind, End, Header, Limits, Record, Store, now
from .wording import counted


class Recording:
    """A run goes on without its record if the store cannot be written. `say` is told so."""

    def __init__(
        self,
        id: str,
        rules: Rules,
        plan: Plan,
        limits: Limits,
        *,
        only: Sequence[str],
        deny: Sequence[str],
        run_folder: str,
        reaper: int,
        say: Callable[[str], None],
    ):
        self.hook, self._say = WriteHook(), say
        blind = _why_blind(plan)
        self._limits, self._store = limits, Store.of(rules.policy.root)
        self._record: Record | None = None
        root = rules.context.root
        self._scope = RecordScope(root, lambda: rules)
        header = Header(
            id=id,
            role=rules.role.name,
            root=root,
            started=now(),
            expires=now() + self._limits.age,
            blind=blind,
            state_dir=rules.context.state_dir,
            commits_freely=rules.role.commit is True,
            policy=rules.policy.path,
            only=tuple(only),
            deny=tuple(deny),
            territory=_inside(root, plan.writable if blind == "no_broker" else ()),
            made=_inside(root, plan.make),
            run_folder=run_folder,
        )
        if os.environ.get(RUN_ID):
            return  # the outer run's broker notes these writes, and has sealed the store
        record = None
        try:
            record, _ = self._store.create(header)  # it is live until this process ends
            if not blind:
                self.hook = hook = KeepingHook(record, self._scope, self._limits.cap)
                self._settler = Settler(record, hook, reaper, self._limits.cap // 8)
                self._settler.start()
            self._record = record
        except (OSError, Refusal) as error:
            if record:
                record.remove()
            cause = error.cause if isinstance(error, Refusal) else error.strerror or error
            say(f"what this run changes is NOT recorded, and cannot be undone: {cause}")

    def close(self) -> str | None:
        """Once the run's last process has ended. Returns the line for its summary, if any."""
        if (record := self._record) is None:
            return None
        try:
            end = self._end(record)
        except OSError as error:
            self._say(f"the record of what this run changed is lost: {error.strerror}")
            return None
        tidy(self._store, self._limits, has_grown=bool(end.size))
        if end.files:
            return f"{counted(record.header, end)}; see `seisin-linux changes {record.header.id}`"
        is_quiet = not (end.generated or end.missed or record.header.blind)
        return None if is_quiet else counted(record.header, end)

    def _end(self, record: Record) -> End:
        if not isinstance(self.hook, KeepingHook):
            return record.close_empty(End(at=now()))
        self._settler.stop()
        missed, generated = self.hook.missed, self.hook.generated()
        if os.path.getsize(record.file("notes")) == MISSED.size:
            return record.close_empty(End(at=now(), missed=missed, generated=generated))
        from .finishing import finish

        return finish(record, self._scope, missed=missed, generated=generated).end


def close_for_dead_supervisor(rules: Rules, id: str, run_folder: str) -> None:
    """The reaper's last act, when it has ended the run's processes."""
    record = Store.of(rules.policy.root).find(id)
    if record and record.header.run_folder == run_folder:
        from .finishing import finish

        finish(record, RecordScope(record.header.root, lambda: rules))


def _why_blind(plan: Plan) -> Blind | None:
    if not plan.mode.broker:
        return "no_broker"
    return "off" if os.environ.get("SEISIN_CHANGES") == "0" else None


def _inside(root: str, folders: Iterable[str]) -> tuple[str, ...]:
    return tuple(folder[len(root) + 1 :] or "." for folder in folders if within(folder, root))
