"""The receiver of notifications. Its URL is a secret, so no message or error shows it."""

import json
import os
import urllib.error
import urllib.request
from collections.abc import Mapping
from http.client import HTTPException
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from ...base.errors import Refusal
from ...base.files import decode
from ...base.text import quoted
from ...base.variables import NOTIFY_FORMAT, NOTIFY_URL
from ...policy.rules.marks import MarkKind
from ...policy.rules.model import NOTIFY_FORMATS, Entry, Policy
from ...policy.rules.patterns import split
from ...sandbox.keys.exposure import Exposure

SECONDS = 3
MAX_BYTES = 8192


class Message(NamedTuple):
    key: str  # the same for the same news
    text: str  # safe to print
    fields: dict[str, Any]


class NotDelivered(Exception):
    pass


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *_: object) -> None:
        return None


class Webhook:
    def __init__(self, url: str, format: str):
        self._url, self._format = url, format

    def post(self, message: Message) -> None:
        kind, body = (
            "application/json",
            json.dumps({"v": 1, "text": message.text, **message.fields}),
        )
        if self._format == "text":
            kind, body = "text/plain; charset=utf-8", message.text
        elif self._format == "slack":  # where `<!channel>` in a file's name would be a command
            plain = message.text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
            body = json.dumps({"text": plain, "mrkdwn": False, "unfurl_links": False})
        request = urllib.request.Request(self._url, body.encode(), {"Content-Type": kind})
        try:
            urllib.request.build_opener(_NoRedirects).open(request, timeout=SECONDS).close()
        except urllib.error.HTTPError as error:
            raise NotDelivered(f"the receiver answered {error.code}") from None
        except (OSError, HTTPException, ValueError) as error:
            cause = getattr(error, "reason", error)
            code = cause.errno if isinstance(cause, ConnectionError) else None
            raise NotDelivered(os.strerror(code) if code else type(cause).__name__) from None


def webhook_for(policy: Policy, environ: Mapping[str, str]) -> Webhook | None:
    settings = policy.notify
    if settings.fault:
        raise settings.fault
    format = environ.get(NOTIFY_FORMAT, "").strip() or settings.format or "text"
    if format not in NOTIFY_FORMATS:
        raise Refusal(f"{NOTIFY_FORMAT} is {quoted(format)}", f"use {', '.join(NOTIFY_FORMATS)}")
    if url := environ.get(NOTIFY_URL, "").strip():
        return Webhook(_checked(url, NOTIFY_URL), format)
    if not settings.url_file:
        return None
    try:
        return Webhook(_checked(_read(policy, settings.url_file), "the file"), format)
    except Refusal as refusal:
        cause = f"notify.url_file {quoted(settings.url_file.text)}: {refusal.cause}"
        raise Refusal(cause, refusal.fix, file=policy.path, line=settings.url_file.line) from None


def _read(policy: Policy, entry: Entry) -> str:
    """It is named as a key is: from its folder, or with its folder."""
    exposure = Exposure(policy)
    folders = (exposure.absolute(folder.text) for folder in policy.key_dirs)
    places = [exposure.absolute(entry.text), *(os.path.join(f, entry.text) for f in folders)]
    path = exposure.real_path(next(filter(os.path.lexists, places), places[0]))
    marks = [mark for pattern, mark in exposure.rules.marks if pattern.covers(split(path))]
    if holder := next(
        (m for m in marks if m.kind in (MarkKind.OWN_KEY, MarkKind.KEY_SOURCE)), None
    ):
        raise Refusal(f"it is a key of {holder.role}", "keep the URL in a file of its own")
    if all(mark.kind != MarkKind.KEY for mark in marks):
        raise Refusal("every role can read it", "keep it in a folder that `keys.dir` names")
    return decode(exposure.read(path, MAX_BYTES), path).strip()


def _checked(url: str, source: str) -> str:
    try:
        parts = urlsplit(url)
        is_web = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_web = False
    if not (is_web and url.isascii() and url.isprintable() and " " not in url):
        raise Refusal(f"{source} does not hold one http or https URL", "put only the URL there")
    return url
