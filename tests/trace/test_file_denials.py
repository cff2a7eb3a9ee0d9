import ctypes
import os
import time

import pytest

from seisin_linux.trace.calls import call_names
from seisin_linux.trace.resolve import was_there
from tests.support import need
from tests.trace.support import finish, tally, traced, waiting_child

NUMBERS = {name: number for number, name in call_names().items()}
ABI = ctypes.CDLL(None).syscall(444, None, 0, 1)

# Arguments, then the paths reported. `cwd` and `fd` (the foreign folder) are descriptors.
CALLS = {
    "open": ("b'foreign/file', os.O_WRONLY", "foreign/file"),
    "creat": ("b'foreign/new', 0o644", "foreign/new"),
    "openat": ("fd, b'new', os.O_WRONLY | os.O_CREAT, 0o644", "foreign/new"),
    "openat2": ("fd, b'file', struct.pack('QQQ', os.O_RDWR, 0, 0), 24", "foreign/file"),
    "truncate": ("b'own/to-file', 0", "foreign/file"),
    "unlink": ("b'foreign/file'", "foreign/file"),
    "unlinkat": ("fd, b'sub/deep', 0", "foreign/sub/deep"),
    "rmdir": ("b'foreign/empty/'", "foreign/empty"),
    "mkdir": ("b'foreign/new//', 0o755", "foreign/new"),
    "mkdirat": ("fd, b'new', 0o755", "foreign/new"),
    "mknod": ("b'foreign/fifo', 0o10644, 0", "foreign/fifo"),
    "mknodat": ("fd, b'fifo', 0o10644, 0", "foreign/fifo"),
    "symlink": ("b'anywhere', b'foreign/link'", "foreign/link"),
    "symlinkat": ("b'anywhere', fd, b'link'", "foreign/link"),
    "link": ("b'own/mine', b'foreign/link'", "own/mine foreign/link"),
    "linkat": ("cwd, b'own/to-file', fd, b'link', 0x400", "foreign/file foreign/link"),
    "rename": ("b'foreign/file', b'foreign/sub/moved'", "foreign/file foreign/sub/moved"),
    "renameat": ("fd, b'file', cwd, b'own/taken'", "foreign/file own/taken"),
    "renameat2": ("cwd, b'own/mine', fd, b'file', 2", "own/mine foreign/file"),
}
WAYS = {
    "denied(open, 'own/../foreign/./file', 'w')": "foreign/file",
    "denied(open, os.getcwd() + '/foreign/new', 'w')": "foreign/new",
    "denied(open, 'own/to-folder/new', 'w')": "foreign/sub/new",
    "denied(open, 'own/to-folder/../new', 'w')": "foreign/new",
    "denied(open, 'own/to-file', 'a')": "foreign/file",
    "denied(open, 'own/dangling', 'w')": "foreign/unborn",
    "denied(os.unlink, 'own/to-folder/deep')": "foreign/sub/deep",
    "denied(os.rename, 'own/to-folder/deep', 'own/x')": "foreign/sub/deep own/x",
    "denied(os.rename, 'own/to-file', 'own/to-folder/x')": "own/to-file foreign/sub/x",
    "denied(open, f'/proc/self/fd/{fd}/new', 'w')": "foreign/new",
    "denied(open, f'/dev/fd/{os.open(\"foreign/file\", 0)}', 'w')": "foreign/file",
    "denied(os.rename, f'/proc/self/fd/{os.dup2(fd, 123)}/file', '/proc/self/cwd/own/x')": (
        "foreign/file own/x"
    ),
    "denied(socket.socket(socket.AF_UNIX).bind, 'foreign/socket')": "foreign/socket",
    "denied(open, b'foreign/a\\n\\xff\\x1b[0m', 'w')": "foreign/a\n\udcff\x1b[0m",
    "denied(open, 'foreign/' + 'n' * 255, 'w')": "foreign/" + "n" * 255,
    "denied(os.mkdir, './' * 2000 + 'foreign/new')": "foreign/new",
    "os.chdir('foreign/sub'); denied(os.unlink, '../file')": "foreign/file",
}
DESCRIPTORS = "cwd, fd = -100, os.open('foreign', os.O_PATH)\n"


def test_each_call_is_one_denial_with_its_full_paths(tracer, base):
    names = [name for name in CALLS if name in NUMBERS and (name != "truncate" or ABI >= 3)]
    source = "".join(f"denied(call, {NUMBERS[name]}, {CALLS[name][0]})\n" for name in names)
    before = time.time()
    denials = traced(tracer, base, DESCRIPTORS + source)
    assert [(d.syscall, *tally([d], base)) for d in denials] == [(n, CALLS[n][1]) for n in names]
    facts = {(d.kind, d.action, d.errno, d.count, d.certain, d.comm[:6]) for d in denials}
    assert facts == {("file", "write", "EACCES", 1, tracer.exact, "python")}
    assert all(before - 1 < d.at / 1000 < time.time() + 1 for d in denials)


def test_the_real_target_is_found_however_it_was_spelt(tracer, base):
    denials = traced(tracer, base, DESCRIPTORS + "\n".join(WAYS))
    found = [path for denial in denials for path in tally([denial], base).elements()]
    assert found == list(WAYS.values())
    assert all(d.path == os.path.normpath(d.path) for d in denials)


def test_allowed_calls_and_other_failures_are_not_reported(tracer, base):
    source = """
open('own/new', 'w'); os.rename('own/new', 'own/newer'); os.unlink('own/newer')
open('foreign/file')
os.makedirs('foreign/sub', exist_ok=True)
assert not os.path.exists('foreign/missing')
denied(os.rename, 'own/mine', '/dev/shm/on-another-file-system')
"""
    assert traced(tracer, base, source) == []


def test_reads_and_programs_are_reported_as_reads(tracer, base):
    (base / "secret/key").chmod(0o755)
    source = "denied(open, 'secret/key'); denied(os.listdir, 'secret')\n"
    denials = traced(tracer, base, source + "denied(os.execv, 'secret/key', ['key'])")
    assert [(d.action, d.syscall, *tally([d], base)) for d in denials] == [
        ("read", "openat", "secret/key"),
        ("read", "openat", "secret"),
        ("read", "execve", "secret/key"),
    ]


def test_a_hard_link_to_a_foreign_file_is_denied_with_exdev(tracer, base):
    (denial,) = traced(tracer, base, "denied(os.link, 'foreign/file', 'own/link')")
    assert (denial.errno, *tally([denial], base)) == ("EXDEV", "foreign/file own/link")


def test_repeated_renames_count_once_each_whichever_sides_refuse(tracer, base):
    moves = ["foreign/file foreign/sub/x", "foreign/file own/x", "own/mine foreign/x"]
    source = f"for move in {sorted(moves * 5) + moves * 2}: denied(os.rename, *move.split())"
    assert tally(traced(tracer, base, source), base) == dict.fromkeys(moves, 7)


@pytest.mark.parametrize(("depth", "whole"), [(30, True), (45, False)])
def test_a_path_past_path_max_is_whole_or_marked_as_cut(tracer, base, depth, whole):
    name = "d" * 200
    folder = os.open(base / "foreign", os.O_PATH)
    for _ in range(depth):
        os.mkdir(name, dir_fd=folder)
        os.dup2(os.open(name, os.O_PATH, dir_fd=folder), folder)
    source = f"os.chdir('foreign')\nfor _ in range({depth}): os.chdir('{name}')\n"
    (denial,) = traced(tracer, base, source + "denied(os.mkdir, 'new')")
    start = f"{base}/foreign" + f"/{name}" * depth if whole else "/..." + f"/{name}" * 40
    assert denial.path == f"{start}/new"


def test_a_path_is_followed_across_mounts(tracer, base):
    folder = f"/proc/{os.getpid()}"
    source = f"os.chdir('{folder}'); denied(os.open, 'comm', os.O_WRONLY)"
    assert [d.path for d in traced(tracer, base, source)] == [f"{folder}/comm"]


def test_threads_and_orphans_are_the_runs_and_strangers_are_not(tracer, base):
    source = """
def note(name): denied(os.mkdir, f'foreign/{name}-{os.getpid()}-{threading.get_native_id()}')
thread = threading.Thread(target=note, args=['thread']); thread.start(); thread.join()
done, holder = os.pipe()
if os.fork() == 0:
    parent = os.getpid()
    if os.fork() == 0:
        os.setsid()
        while os.getppid() == parent: os.sched_yield()
        note('orphan')
    os._exit(0)
os.close(holder); os.read(done, 1)
"""
    finish(waiting_child(base, source))
    thread, orphan = traced(tracer, base, source)
    assert thread.path.endswith(f"/thread-{thread.pid}-{thread.tid}") and thread.pid != thread.tid
    assert orphan.path.endswith(f"/orphan-{orphan.pid}-{orphan.tid}")


def test_a_link_removed_before_the_reader_comes_does_not_hide_the_folder(make_tracer, base):
    tracer = make_tracer()
    need(tracer.exact, "Landlock's tracepoints")
    source = """
denied(os.rename, 'own/to-folder/deep', 'own/x'); denied(os.rename, 'own/mine', 'own/to-folder/x')
os.unlink('own/to-folder')
"""
    expected = {"foreign/sub/deep own/x": 1, "own/mine foreign/sub/x": 1}
    assert tally(traced(tracer, base, source), base) == expected


def test_a_sandbox_inside_the_run_makes_a_denial_uncertain(make_tracer, base):
    tracer = make_tracer()
    need(tracer.exact, "Landlock's tracepoints")
    inner = "libc.syscall(446, libc.syscall(444, struct.pack('Q', 2), 8, 0), 0)"
    source = f"denied(open, 'foreign/file', 'w'); {inner}; denied(open, 'own/mine', 'w')"
    assert [d.certain for d in traced(tracer, base, source)] == [True, False]


def test_opening_an_uncached_name_that_exists_is_no_denied_creation(tracer, base):
    source = "open(f'/dev/fd/{os.open(\"own/mine\", 0)}', 'w')"
    assert traced(tracer, base, source) == []


def test_a_denied_creation_stands_when_the_owner_makes_the_file_later(tracer, base):
    child = waiting_child(base, "denied(open, 'foreign/new', 'w')")
    tracer.watch(child.pid)
    started = time.time()
    finish(child)
    (base / "foreign/new").touch()
    assert tally(tracer.drain(), base) == {"foreign/new": 1}
    assert not was_there(f"{base}/foreign/new", int(started * 1000))
    assert was_there(f"{base}/foreign/new", int(time.time() * 1000) + 1000)
