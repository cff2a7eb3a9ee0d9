"""Sends each notification once, from a thread, so that a slow receiver holds nothing up.

A file in the state folder's `notified/` marks each one that was sent, by whichever run.
"""

import os
import threading
from collections.abc import Callable, Iterable

from ...base.errors import Refusal
from .webhook import SECONDS, Message, NotDelivered, Webhook

MAX_MESSAGES = 20  # from one run or team; an agent chooses how many requests it makes
_PAUSE = 1.0


class Announcer:
    """`due` gives all that a person should know by now, sent before or not."""

    def __init__(
        self,
        webhook: Webhook,
        state_dir: str,
        due: Callable[[], Iterable[Message]],
        say: Callable[[str], None],
    ):
        self._webhook, self._due, self._say = webhook, due, say
        self._marks = f"{state_dir}/notified"
        self._tried: set[str] = set()
        self._left = MAX_MESSAGES
        self._ending = threading.Event()
        self._thread = threading.Thread(target=self._work, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._ending.set()
        self._thread.join(2 * SECONDS)
        if self._thread.is_alive():
            self._say("some notifications were not sent: the receiver is too slow")

    def _work(self) -> None:
        is_last = False
        while not is_last and self._left >= 0:
            is_last = self._ending.wait(_PAUSE)
            try:
                for message in self._due():
                    self._send(message)
            except (Refusal, OSError) as error:
                self._say(f"no more notifications are sent: {error}")
                return

    def _send(self, message: Message) -> None:
        mark = f"{self._marks}/{message.key}"
        if self._left < 0 or message.key in self._tried or os.path.exists(mark):
            return
        self._tried.add(message.key)
        self._left -= 1
        os.makedirs(self._marks, exist_ok=True)
        try:
            if self._left < 0:
                text = (
                    f"more than {MAX_MESSAGES} notifications; `seisin-linux watch` shows the rest"
                )
                self._say(text)
                self._webhook.post(
                    Message(key="", text=f"seisin: {text}", fields={"event": "more"})
                )
                return
            os.close(os.open(mark, os.O_CREAT | os.O_EXCL, 0o666))
            self._webhook.post(message)
        except FileExistsError:
            pass  # another run is sending it
        except NotDelivered as failure:
            self._say(f"a notification was not sent: {failure}")
            if self._left >= 0:
                os.unlink(mark)  # so that a later run tries again
