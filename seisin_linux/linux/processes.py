"""Who descends from whom, read from /proc. The broker asks at every signal, so it is kept lean."""

import os
from itertools import islice
from typing import NamedTuple


class Process(NamedTuple):
    pid: int
    parent: int
    group: int


def read_proc(path: str) -> bytes:
    fd = os.open(path, os.O_RDONLY)
    try:
        return os.read(fd, 1 << 14)
    finally:
        os.close(fd)


def look_up(pid: int) -> Process | None:
    try:
        fields = read_proc(f"/proc/{pid}/stat").rpartition(b") ")[2].split(None, 3)
        return Process(pid, int(fields[1]), int(fields[2]))
    except (OSError, IndexError):
        return None


def descends_from(pid: int, ancestor: int) -> bool | None:
    """None if there is no such process."""
    for _ in range(3):  # a parent may end while we climb; the process then has a new one
        process = look_up(pid)
        if process is None:
            return None
        while process and process.parent not in (ancestor, 0):
            process = look_up(process.parent)
        if process:
            return process.parent == ancestor
    return False


def descendants(ancestor: int) -> list[Process]:
    children: dict[int, list[Process]] = {}
    for name in os.listdir("/proc"):
        if name.isdigit() and (process := look_up(int(name))):
            children.setdefault(process.parent, []).append(process)
    found = children.pop(ancestor, [])
    for process in found:
        found += children.pop(process.pid, [])
    return found


def newest_of_this_user(most: int) -> list[int]:
    """This process, and then the user's others. Pids count upward, and wrap round."""
    own, user = os.getpid(), os.geteuid()
    pids = [int(name) for name in os.listdir("/proc") if name.isdigit()]
    pids.sort(key=lambda pid: (pid > own, -pid))
    return list(islice((pid for pid in pids if _owner(pid) == user), most))


def _owner(pid: int) -> int | None:
    try:
        return os.stat(f"/proc/{pid}").st_uid
    except OSError:
        return None
