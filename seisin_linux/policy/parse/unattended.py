"""Readers for the keys of unattended runs: a role's limits and reviewer, and `[notify]`."""

import re

from ...base.errors import Refusal
from ..rules.model import NOTIFY_FORMATS, Notify
from .table import Table

MIN_MEMORY = 2**20
MAX_PROCESSES = 4 * 2**20  # the kernel's PID_MAX_LIMIT


def memory(table: Table) -> int | None:
    """In bytes. Every unit is a power of 1,024, as in systemd and Docker."""
    if "memory" not in table.values:
        return None
    text = str(table.values["memory"]).strip().upper()
    found = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]{1,6})?) ?(?:([KMGT])(?:I?B)?)?", text)
    size = int(float(found[1]) * 1024 ** " KMGT".index(found[2] or " ")) if found else 0
    if not MIN_MEMORY <= size < 2**62:
        raise table.refuse("memory", "is not a size of 1M or more", 'write one such as "4G"')
    return size


def processes(table: Table) -> int | None:
    value = table.values.get("processes")
    if value is not None and not (type(value) is int and 0 < value <= MAX_PROCESSES):
        fix = "write one such as 512, without quotes; threads count too"
        raise table.refuse("processes", f"is not a number from 1 to {MAX_PROCESSES:,}", fix)
    return value


def reviewer(table: Table) -> tuple[str, ...] | None:
    value = table.values.get("reviewer")
    if value is True or value in ("true", "false", "none"):
        fix = 'write reviewer = ["claude"], or reviewer = false without quotes'
        raise table.refuse("reviewer", "must be a command, or false", fix)
    return None if value is None else () if value is False else table.argv("reviewer")


def notify(top: Table) -> Notify:
    """Any `[notify]` has always loaded. So a fault in it is kept, and refuses only a run."""
    table = top.table("notify")
    try:
        if "url" in table.values:
            fix = "put it in a file in a key folder, and name that file as `url_file`"
            raise table.refuse("url", "is a secret, and every role can read the policy", fix)
        table.only(("url_file", "format"))
        files = table.entries("url_file")
        if len(files) > 1:
            raise table.refuse("url_file", "names more than one file", "keep one")
        return Notify(
            url_file=next(iter(files), None), format=table.choice("format", NOTIFY_FORMATS)
        )
    except Refusal as refusal:
        return Notify(fault=refusal)
