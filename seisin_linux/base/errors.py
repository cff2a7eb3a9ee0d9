"""The one error type that reaches users."""


class Refusal(Exception):
    """We will not go on. Commands print it without a traceback and exit 2."""

    def __init__(self, cause: str, fix: str, *, file: str | None = None, line: int | None = None):
        super().__init__(cause)
        self.cause = cause
        self.fix = fix
        self.file = file
        self.line = line

    def __str__(self) -> str:
        place = f"{self.file}:{self.line}" if self.line else self.file
        return f"{f'{place}: ' if place else ''}{self.cause}\n  fix: {self.fix}"
