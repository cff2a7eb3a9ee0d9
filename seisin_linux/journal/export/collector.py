"""Sending to an OpenTelemetry collector by OTLP/HTTP."""

import json
import os
import re
import ssl
import time
from collections.abc import Sequence
from email.utils import parsedate_to_datetime
from functools import partial
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from urllib.parse import SplitResult, quote, unquote

from ... import __version__
from ...base.errors import Refusal
from ...base.text import printable
from ..event import Event
from . import otlp
from .retry import Retry, TryAgain

_RETRYABLE = (429, 502, 503, 504)  # the specification forbids retrying any other
_TIMEOUT = 10.0
_LONGEST_ANSWER = 1 << 16
_HEADER_VARIABLES = ("OTEL_EXPORTER_OTLP_HEADERS", "OTEL_EXPORTER_OTLP_LOGS_HEADERS")


class Collector:
    def __init__(self, url: SplitResult, retry: Retry):
        self.rejected = 0
        self._retry = retry
        kind = HTTPSConnection if url.scheme == "https" else HTTPConnection
        self._connection = kind(url.hostname or "", url.port or kind.default_port, timeout=_TIMEOUT)
        path = url.path if url.path.strip("/") else "/v1/logs"
        self._path = quote(f"{path}?{url.query}" if url.query else path, safe="/?&=%:+,@")
        self._headers = {
            "User-Agent": f"seisin-linux/{__version__}",
            **_headers_from_environment(),
            "Content-Type": "application/json",
        }

    def send(self, events: Sequence[Event]) -> None:
        for body in otlp.requests(events):
            self._retry.until_done(partial(self._post, body))

    def close(self) -> None:
        self._connection.close()

    def _post(self, body: bytes) -> None:
        try:
            self._connection.request("POST", self._path, body, self._headers)
            response = self._connection.getresponse()
            answer = response.read(_LONGEST_ANSWER)
        except ssl.SSLCertVerificationError as error:
            raise self._retry.distrust(error) from None
        except (OSError, HTTPException) as error:
            self.close()
            raise TryAgain(printable(str(error)[:200])) from None
        if not response.isclosed():
            self.close()
        if response.status in _RETRYABLE:
            raise TryAgain(f"HTTP {response.status}", _seconds(response.getheader("Retry-After")))
        if not 200 <= response.status < 300:
            said = printable(answer[:200].decode(errors="replace"))
            raise Refusal(
                f"{self._retry.receiver} answered HTTP {response.status} {said}".rstrip(),
                f"check the URL, and the credentials in {_HEADER_VARIABLES[0]}",
            )
        self._note_partial_success(answer)

    def _note_partial_success(self, answer: bytes) -> None:
        """Rejected records must not be sent again, so they are counted and named."""
        try:
            outcome = json.loads(answer)["partialSuccess"]
            rejected = int(outcome.get("rejectedLogRecords", 0))
            why = printable(str(outcome.get("errorMessage", ""))[:200])
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError, OverflowError):
            return
        self.rejected += rejected
        if rejected or why:
            self._retry.say(f"{self._retry.receiver} rejected {rejected:,} of the events: {why}")


def _seconds(retry_after: str | None) -> float | None:
    if not retry_after:
        return None
    try:
        if retry_after.strip().isdigit():
            return float(retry_after)
        return parsedate_to_datetime(retry_after).timestamp() - time.time()
    except (ValueError, OverflowError):
        return None


def _headers_from_environment() -> dict[str, str]:
    """The logs' variable overrides the general one. Names are compared without their case."""
    headers = {}
    for variable in _HEADER_VARIABLES:
        for pair in filter(str.strip, os.environ.get(variable, "").split(",")):
            name, equals, value = (unquote(part).strip() for part in pair.partition("="))
            if not (
                equals and re.fullmatch(r"[\w.-]+", name, re.A) and re.fullmatch("[ -~]*", value)
            ):
                raise Refusal(f"{variable} cannot be read", "write it as name=value,name=value")
            headers[name.title()] = value
    return headers
