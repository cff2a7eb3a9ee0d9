"""Which of another role's files serves a path that the role's code asks for over HTTP."""

import re
from collections.abc import Iterator
from functools import cache, cached_property

from ..rework import Origin
from .sources import Sources

_MAX_FILES = 300
_MAX_TEXT = 300
_HOLE = re.compile(r"\$?\{[^{}]*\}|%[sdv]|<[^<>]*>|(?<=/):\w+")
_ADDRESS = re.compile(
    r"(?:[A-Z]{3,6} |https?://[^/\s]+|[*:\d]+)?(/[\w*./-]+)(?:\?\S*)?(?: HTTP/.*)?", re.DOTALL
)
_QUOTED = re.compile(
    rb"[\"'`](?:[A-Z]{3,6} )?\^?(/?[\w/{}<>:.*-]{2,200})(?:\$|[? ][\w=/. ]*)?[\"'`]"
)
_DOCUMENTED = re.compile(rb"\b(?:GET|POST|PUT|PATCH|DELETE) (/[\w/{}<>:*-]{2,200})")
_LISTENING = re.compile(
    rb"TcpListener|HttpServer\b|ServerSocket|createServer|HTTPRequestHandler|http\.ResponseWriter"
)
_SERVES = re.compile(
    rb"route|mapping|handle|context|\b(get|post|put|patch|delete|all|case)\b|path|url|=>",
    re.IGNORECASE,
)
_SERVER = re.compile(rb"http|flask|fastapi|django|express|koa|axum|actix|spring|rout|\breq", re.I)
_SERVER_NAME = re.compile(r"rout|serv|handl|control|view|url|api|app|main|http|endpoint", re.I)
_FILE_NAME = re.compile(r"\.\w{1,4}$")


def _segments(path: str) -> list[str]:
    return [name for name in path.split("/") if name and "*" not in name]


class Routes:
    def __init__(self, change: Sources):
        self._change = change
        self._served = cache(lambda file: list(self._routes_in(file)))
        self.serving = cache(self._serving)

    def _serving(self, literal: str) -> Origin | None:
        """A route may be mounted under a prefix, so it need only end the path."""
        written = _HOLE.sub("*", literal[:_MAX_TEXT].lstrip("fr").strip("\"'`"))
        if not (address := _ADDRESS.fullmatch(written)) or _FILE_NAME.search(address[1]):
            return None
        wanted = _segments(address[1])
        files = self._likely(wanted) if wanted else []
        self._change.load(files)
        found = (
            (len(names), -place, Origin(file, "/" + "/".join(wanted)))
            for place, file in enumerate(files)
            for names in self._served(file)
            if names == wanted[-len(names) :]
        )
        return max(found, default=(0, 0, None))[2]

    @cached_property
    def only_server(self) -> list[Origin]:
        """In a small repository, the one file that answers requests, whatever their path."""
        files = self._change.foreign_code
        if len(files) > _MAX_FILES:
            return []
        self._change.load(files)
        blobs = ((file, self._change.before(file)) for file in files)
        found = [Origin(file, "/") for file, blob in blobs if blob and _LISTENING.search(blob.data)]
        return found if len(found) == 1 else []

    def _likely(self, wanted: list[str]) -> list[str]:
        files = self._change.foreign_code
        named = [file for file in files if wanted[-1] in file][:_MAX_FILES]
        if len(files) > _MAX_FILES:
            files = self._change.foreign_named(_SERVER_NAME)
        return list(dict.fromkeys((*named, *files[:_MAX_FILES])))

    def _routes_in(self, file: str) -> Iterator[list[str]]:
        blob = self._change.before(file)
        if not blob or not _SERVER.search(blob.data):
            return
        # A server with one address need not spell it in its code, but often does in a comment.
        for path in _DOCUMENTED.findall(blob.data) if _LISTENING.search(blob.data) else ():
            if names := _segments(_HOLE.sub("*", path.decode())):
                yield names
        for line in blob.data.splitlines():
            for quoted in _QUOTED.findall(line[:_MAX_TEXT]) if b"/" in line else ():
                is_path = quoted.startswith(b"/") or quoted.endswith(b"/")
                names = _segments(_HOLE.sub("*", quoted.decode()))
                if is_path and names and _SERVES.search(line):
                    yield names
