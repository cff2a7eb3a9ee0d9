"""Choosing a run's tracer."""

import threading
from typing import NamedTuple

from ..base.errors import Refusal
from ..trace.choice import import_tracer, open_tracer
from ..trace.settings import read_settings
from ..trace.tracer import Tracer


class Tracing(NamedTuple):
    name: str  # ebpf, bcc, seccomp or off
    kernel: Tracer | None = None
    note: str = ""  # why nothing is watching, though the user did not ask for that


class TracerChoice:
    """Loads the tracer in a thread, which the kernel's verifier keeps busy while we import."""

    def __init__(self, wanted: str, broker: bool):
        if wanted == "seccomp" and not broker:
            cause = "the seccomp tracer is the broker"
            raise Refusal(cause, "leave out --no-broker, or choose another tracer")
        self._wanted, self._broker = wanted, broker
        self._outcome: Tracing | BaseException = Tracing(wanted)
        self._thread = None
        if wanted not in ("seccomp", "off"):
            read_settings()  # a mistyped one is an error, not a reason for `auto` to fall back
            import_tracer()
            self._thread = threading.Thread(target=self._load, daemon=True)
            self._thread.start()

    def _load(self) -> None:
        try:
            tracer = open_tracer(self._wanted)
            self._outcome = Tracing(tracer.name, tracer)
        except Exception as error:
            self._outcome = error

    def result(self) -> Tracing:
        if self._thread:
            self._thread.join()
        if isinstance(self._outcome, Refusal):
            return self.instead(self._outcome)
        if isinstance(self._outcome, BaseException):
            raise self._outcome
        return self._outcome

    def instead(self, refusal: Refusal) -> Tracing:
        """Only `auto` falls back."""
        if self._wanted != "auto":
            raise refusal
        if self._broker:
            return Tracing("seccomp")
        return Tracing("off", note=f"nothing is watching: {refusal.cause} ({refusal.fix})")
