"""Find a program, and write the shell script that stands in for it."""

import os
from collections.abc import Iterable


def find_program(name: str, path: Iterable[str]) -> str | None:
    """As `shutil.which`, which would cost every launch several imports."""
    files = (f"{folder}/{name}" for folder in path if folder.startswith("/"))
    return next((f for f in files if os.access(f, os.X_OK) and os.path.isfile(f)), None)


def write_file(path: str, text: str | bytes, mode: int = 0o600) -> None:
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
        file.write(os.fsencode(text))


def write_script(path: str, body: str) -> None:
    write_file(path, f"#!/bin/sh\n{body}\n", 0o700)
