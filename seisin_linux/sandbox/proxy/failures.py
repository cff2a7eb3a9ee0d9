"""Why a client is not served."""

from http import HTTPStatus


class Failure(Exception):
    """`summary` is one line of ASCII, as it also stands in the status line."""

    def __init__(self, status: HTTPStatus, summary: str, fix: str = ""):
        super().__init__(summary)
        self.status = status
        self.summary = summary
        self.fix = fix

    def reply(self) -> bytes:
        # Many clients show only the status line of a failed CONNECT.
        summary = f"seisin: {self.summary}"
        body = f"{summary}\n{self.fix}".rstrip().encode() + b"\n"
        head = (
            f"HTTP/1.1 {self.status.value} {summary}\r\n"
            "Content-Type: text/plain; charset=utf-8\r\n"
            f"Content-Length: {len(body)}\r\nConnection: close\r\n\r\n"
        )
        return head.encode("ascii", "replace") + body


def malformed(problem: str, fix: str = "") -> Failure:
    return Failure(HTTPStatus.BAD_REQUEST, problem, fix)
