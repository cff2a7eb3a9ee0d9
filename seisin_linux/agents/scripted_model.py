"""A model that follows a script, served on loopback in the three APIs that agents speak."""

import json
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, NamedTuple, Self
from urllib.parse import urlsplit

Json = dict[str, Any]


class ToolCall(NamedTuple):
    """A tool call. Text for `arguments` makes it a free-form call of the Responses API."""

    tool: str
    arguments: Json | str
    namespace: str | None = None


class Turn(NamedTuple):
    """A request of the agent's main conversation: one that offers tools."""

    host: str
    body: Json

    @property
    def text(self) -> str:
        """All that the model is shown, but for the descriptions of its tools."""
        return "\n".join(_strings({k: v for k, v in self.body.items() if k != "tools"}))


Reply = ToolCall | str  # text ends the model's turn
Script = Callable[[Sequence[Turn]], Reply]  # given every turn so far, the newest last
Api = Callable[[Reply, str], Iterator[Json]]  # the events that stream a reply, given an id for it


def in_order(replies: Iterable[Reply]) -> Script:
    """The script that gives these replies whatever it is told, and then says that it is done."""
    fixed = list(replies)
    return lambda turns: fixed[len(turns) - 1] if len(turns) <= len(fixed) else "All done."


class ScriptedModel(ThreadingHTTPServer):
    """Use it in a `with` block. Any other request gets 404, so it is an empty npm registry too."""

    def __init__(self, script: Script, apis: Mapping[str, Api] | None = None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script = script
        self.apis = apis or APIS  # by the path of the request
        self.turns: list[Turn] = []
        self.url = f"http://127.0.0.1:{self.server_port}"
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def handle_error(self, request: object, client_address: object) -> None:
        """An agent that quits drops its connections, which is no fault."""

    def reply(self, turn: Turn) -> tuple[Reply, str]:
        """The next reply and an id for it. Side requests, as for a title, are not turns."""
        if not turn.body.get("tools"):
            return "Scripted session", "side"
        with self._lock:
            self.turns.append(turn)
            return self.script(self.turns), f"{self.server_port}_{len(self.turns)}"


class _Handler(BaseHTTPRequestHandler):
    server: ScriptedModel

    def do_GET(self) -> None:
        self._send(404, "application/json", "{}")

    def do_POST(self) -> None:
        data = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        stream = self.server.apis.get(urlsplit(self.path).path)
        if stream is None:
            self.do_GET()
            return
        events = stream(*self.server.reply(Turn(self.headers.get("Host", ""), json.loads(data))))
        self._send(200, "text/event-stream", "".join(map(_frame, events)))

    def _send(self, status: int, kind: str, text: str) -> None:
        data = text.encode()
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, format: str, *args: object) -> None:
        """Requests are kept as turns, not logged."""


def _strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _strings(part)


def _frame(event: Json) -> str:
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"


def _messages(reply: Reply, key: str) -> Iterator[Json]:
    usage = {"input_tokens": 1, "output_tokens": 1}
    block: Json
    if isinstance(reply, str):
        block, stop = {"type": "text", "text": ""}, "end_turn"
        delta = {"type": "text_delta", "text": reply}
    else:
        block = {"type": "tool_use", "id": f"toolu_{key}", "name": reply.tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(reply.arguments)}
        stop = "tool_use"
    message = {"id": f"msg_{key}", "type": "message", "role": "assistant", "model": "scripted"}
    yield {"type": "message_start", "message": {**message, "content": [], "usage": usage}}
    yield {"type": "content_block_start", "index": 0, "content_block": block}
    yield {"type": "content_block_delta", "index": 0, "delta": delta}
    yield {"type": "content_block_stop", "index": 0}
    yield {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage}
    yield {"type": "message_stop"}


def _responses(reply: Reply, key: str) -> Iterator[Json]:
    item: Json
    if isinstance(reply, str):
        content = [{"type": "output_text", "text": reply}]
        item = {"type": "message", "id": f"msg_{key}", "role": "assistant", "content": content}
    else:
        item = {"call_id": f"call_{key}", "name": reply.tool, "namespace": reply.namespace}
        if isinstance(reply.arguments, str):
            item |= {"type": "custom_tool_call", "input": reply.arguments}
        else:
            item |= {"type": "function_call", "arguments": json.dumps(reply.arguments)}
    usage = {"input_tokens": 1, "output_tokens": 1, "total_tokens": 2}
    yield {"type": "response.created", "response": {"id": f"resp_{key}"}}
    yield {"type": "response.output_item.done", "item": item}
    yield {"type": "response.completed", "response": {"id": f"resp_{key}", "usage": usage}}


def _chat(reply: Reply, key: str) -> Iterator[Json]:
    delta: Json
    if isinstance(reply, str):
        delta, stop = {"content": reply}, "stop"
    else:
        function = {"name": reply.tool, "arguments": json.dumps(reply.arguments)}
        call = {"index": 0, "id": f"call_{key}", "type": "function", "function": function}
        delta, stop = {"tool_calls": [call]}, "tool_calls"
    usage = {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2}
    yield {"id": key, "choices": [{"index": 0, "delta": {"role": "assistant", **delta}}]}
    yield {"id": key, "choices": [{"index": 0, "delta": {}, "finish_reason": stop}], "usage": usage}


APIS: Mapping[str, Api] = {
    "/v1/messages": _messages,
    "/v1/responses": _responses,
    "/v1/chat/completions": _chat,
}
