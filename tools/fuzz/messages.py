"""What a run sends to its supervisor. Each connection is a socket pair: nothing is dialled."""

import contextlib
import itertools
import json
import socket

from seisin_linux.control.server import ControlServer
from seisin_linux.control.state import RunState
from seisin_linux.journal.event import Event
from seisin_linux.journal.writer import RunStart, Writer
from seisin_linux.policy.parse.load import parse_policy
from seisin_linux.policy.rules.context import rules_for
from seisin_linux.policy.rules.network.connections import judge_connection
from seisin_linux.sandbox.proxy import server
from seisin_linux.sandbox.proxy.admission import Admission, Link
from seisin_linux.sandbox.proxy.failures import Failure
from seisin_linux.sandbox.proxy.handshake import HandshakeReader
from seisin_linux.supervisor.attribution import Attribution
from seisin_linux.supervisor.output.terminal import Terminal
from seisin_linux.supervisor.recorder import Recorder
from tools.fuzz.engine import Target
from tools.fuzz.files import make_shop


@contextlib.contextmanager
def having_sent(data):
    """Our end and theirs, after we sent `data`, or as much as a socket holds, and no more."""
    ours, theirs = socket.socketpair()
    with ours, theirs:
        ours.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 20)
        theirs.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 1 << 20)
        ours.send(data, socket.MSG_DONTWAIT)
        ours.shutdown(socket.SHUT_WR)
        yield ours, theirs


class Caller:
    """A connection in memory, so that a message and its answer may have any size."""

    def __init__(self, data):
        self.unread, self.answer = memoryview(data), b""

    def recv(self, size):
        part, self.unread = self.unread[:size], self.unread[size:]
        return bytes(part)

    def sendall(self, data):
        self.answer += data

    def settimeout(self, seconds):
        pass

    def close(self):
        pass


def open_control(folder):
    """A function from a whole message to the control socket's answer, or None if it gave none."""
    rules = make_shop(folder)
    start = RunStart("fuzz", "frontend", rules.policy.digest, ("x",), "off", True, False, "", 1, 1)
    recorder = Recorder(
        Event(0, start.id, start.role, start.policy, "", None, ""),
        Attribution(start.id, lambda: rules),
        Writer(rules.context.state_dir, start),
        Terminal(quiet=True, hold=False),
        None,
    )
    control = ControlServer(
        RunState(start.id, lambda: rules, recorder, str(folder), None, "off", False)
    )

    def ask(message):
        control.serve(caller := Caller(message))
        return json.loads(caller.answer) if caller.answer else None

    return ask


def framed(words, body):
    return b"%b %d\n%b" % (words, len(body), body)


def hooks(folder, agents=(b"claude", b"codex", b"opencode", b"any")):
    ask = open_control(folder)

    def feed(data):
        answers = [ask(framed(b"hook %b launch" % agent, data)) for agent in agents]
        return None if any(answers) else "no answer"

    return feed


def _control(folder):
    ask, count = open_control(folder), itertools.count()

    def feed(data):
        if next(count) % 200 == 0:  # else the limit on a role's handoffs would answer them all
            for file in folder.glob(".seisin/teamwork.db*"):
                file.unlink()
        answer = ask(framed(b"ask", data) if data[:1] == b"{" else data)
        return answer.get("cause") if answer else "no answer"

    return feed


_RESPONSE = b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 200 OK\r\nKeep-Alive: 1\r\n\r\nbody"
THEN_THE_SERVER = b"\n=server=\n"


def _proxy(folder):
    policy = '[roles.web]\nnetwork = ["*.test", "192.0.2.1"]\nlocal_ports = [8080]\n'
    rules = rules_for(parse_policy(policy, f"{folder}/seisin.toml"), "web")

    def feed(data):
        request, _, response = data.partition(THEN_THE_SERVER)
        opened = []

        class Paired(Admission):
            def open(self, host, port, *, plain_http=False):
                try:
                    self._admit(host, port)
                except Failure as failure:
                    assert failure.summary.isascii() and failure.summary.isprintable()
                    raise
                opened.append(host)
                return Link(stack.enter_context(having_sent(response or _RESPONSE))[1])

        admission = Paired(lambda to: judge_connection(rules, to), {}, lambda *_: None)
        with contextlib.ExitStack() as stack:
            client, proxy = stack.enter_context(having_sent(request))
            try:
                server._converse(HandshakeReader(proxy), admission)
            except ConnectionError as error:
                return str(error)
            return None if opened else client.recv(200).decode("latin-1").removeprefix("HTTP/1.1 ")

    return feed


def as_json(*values):
    return [json.dumps(value).encode() for value in values]


def before(tool, **given):
    return {"hook_event_name": "PreToolUse", "cwd": "src", "tool_name": tool, "tool_input": given}


def _opencode(tool, **given):
    event = {"hook": "tool.execute.before", "directory": ".", "servers": ["mail"]}
    return event | {"tool": tool, "args": given}


def question(op, **arguments):
    return {"op": op, "arguments": arguments}


PATCH = "*** Begin Patch\n*** Add File: api/a\n+x\n*** Delete File: ../docs/a.md\n*** End Patch"
_PLACES = b"src/api/ web/link/ web/loop/ .git/ .secrets/ notes/ seisin.toml".split()
HOOKS = Target(
    hooks,
    as_json(
        before("Write", file_path="api/prices.js", content="x"),
        before("Read", file_path="../.secrets/other"),
        before("NotebookEdit", notebook_path="web/link/a.ipynb"),
        before("mcp__mail__send"),
        before("apply_patch", command=PATCH),
        before("Bash", command=f"cd api && apply_patch <<'EOF'\n{PATCH}\nEOF\n"),
        _opencode("edit", filePath="src/api/a"),
        _opencode("apply_patch", patchText=PATCH),
        _opencode("mail_send"),
        {"hook_event_name": "SessionStart"},
    ),
    [*_PLACES, *b"Stop PostToolUse Edit Read Bash mcp__ tool.execute.after write".split()],
)
CONTROL = Target(
    _control,
    [
        *as_json(
            question("whose", paths=["src/api/a", "src/web/link/b"]),
            question("explain", action="write", target="src/api/a"),
            question("explain", action="connect", target="a.example.test:443"),
            question("explain", action="connect", target="http://localhost:8080/a"),
            question("explain", action="connect", target="./shop.sock"),
            question("explain", action="mcp", target="docs"),
            question("handoff", path="src/api/a", reason="Round it.", patch="@@ -1 +1 @@\n"),
            question("finish_handoff", id="h1", note="Done."),
            question("decline_handoff", id="h1", reason="No."),
            *map(question, ("territory", "denials", "handoffs")),
        ),
        framed(b"ask", *as_json(question("territory"))),
        framed(b"hook claude wired", *as_json(before("Write", file_path="api/a"))),
    ],
    [*_PLACES, *b"read connect handoff whose [::1] 8080 192.0.2.1 @ ://".split()],
)
PROXY = Target(
    _proxy,
    [
        b"GET http://a.test/x?y HTTP/1.1\r\nHost: a.test\r\nConnection: keep-alive\r\n\r\n",
        b"POST http://u@localhost:8080 HTTP/1.0\r\nContent-Length: 2\r\n\r\nab",
        b"PUT http://a.test/ HTTP/1.1\r\nHost: b\r\nExpect: 100-continue\r\n"
        b"Transfer-Encoding: chunked\r\n\r\n2;x\r\nab\r\n0\r\nA: b\r\n\r\n",
        b"GET http://a.test HTTP/1.1\nHost: a\n\n" + THEN_THE_SERVER + _RESPONSE,
        b"CONNECT a.test:443 HTTP/1.1\r\nHost: a.test\r\n\r\nearly",
        b"CONNECT [::1]:8080 HTTP/1.0\r\n\r\n",
        b"\5\1\0\5\1\0\3\6a.test\1\xbbearly",
        b"\5\2\2\0\5\1\0\1\xc0\0\2\1\0\x50",
        b"\5\1\0\5\1\0\4" + bytes(15) + b"\1\x1f\x90",
    ],
    b"CONNECT HEAD Upgrade Content-Length HTTP/2.0 https:// xn-- 0x7f.1 [::ffff:1.2] %25".split(),
)
