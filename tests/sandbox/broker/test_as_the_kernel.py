"""Rare calls and places, where the broker must answer as the kernel does, or say why not."""

import os
import platform
import shutil
import stat
import subprocess
import textwrap

import pytest

from tests.sandbox.broker.test_broker import POLICY, PRELUDE, inside
from tests.support import SHOP_FILES, need

CHROMIUM = "chromium --headless --disable-background-networking --disable-gpu --dump-dom"
GDB = "gdb -q -nx -batch -ex 'set breakpoint pending on' -ex 'break exit' -ex run /bin/true"
NAME = "d" * 200
DEEP = f"/{NAME}" * 25
DESCEND = f"""
def descend(top, levels=25):
    os.chdir(top)
    for _ in range(levels):
        if not os.path.exists({NAME!r}): os.mkdir({NAME!r})
        os.chdir({NAME!r})
"""


@pytest.fixture
def repo(make_repo):
    repo = make_repo(POLICY, SHOP_FILES | {"own/file": "own", "floor/": ""}, user="user")
    yield repo
    subprocess.run(["rm", "-rf", repo.root])  # shutil cannot, at these depths


def unconfined(repo, source):
    done = repo.call(repo.python, "-BIc", PRELUDE + textwrap.dedent(source))
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_denied_writes_are_journalled_at_any_depth(repo):
    acts = 'print(fails(open, "a", "w"), fails(os.mkdir, "b"), fails(os.chmod, "c", 0o600))'
    unconfined(repo, DESCEND + 'descend("src/api"); open("c", "w")')
    assert inside(repo, f'{DESCEND}descend("src/api")\n{acts}').split() == ["EACCES"] * 3
    events = [(event["target"], event["owners"]) for event in repo.events()]
    assert events == [(f"src/api{DEEP}/{name}", ["other"]) for name in "abc"]
    assert unconfined(repo, f'{DESCEND}descend("src/api")\n{acts}').split() == ["None"] * 3


@pytest.mark.parametrize("territory", ["own", "floor"])
def test_a_role_works_at_any_depth_of_its_territory(repo, territory):
    inside(repo, DESCEND + f"""
descend({territory!r})
os.mkdir("folder"); fd = os.open("file", os.O_WRONLY | os.O_CREAT)
os.chmod("file", 0o600); os.utime("file", (1, 2)); os.utime("folder", (3, 4))
assert (os.stat("file").st_mode & 0o777, os.stat("folder").st_mtime) == (0o600, 4)
os.fchmod(fd, 0o640); os.utime(fd, (5, 6)); os.truncate("file", 0)
os.symlink("file", "link"); open("link", "w"); os.link("file", "second")
os.rename("file", "folder/file"); os.rename("folder", "moved")
assert os.stat("moved/file").st_mode & 0o777 == 0o640
assert os.system("touch new && rm -r moved new link second") == 0
""")  # fmt: skip
    assert repo.events() == []


def test_a_deep_file_that_was_opened_for_reading_can_get_a_mode(repo):
    unconfined(repo, DESCEND + 'descend("own"); open("file", "w")')
    inside(repo, DESCEND + 'descend("own"); os.fchmod(os.open("file", os.O_RDONLY), 0o600)')


def test_a_path_past_the_limit_is_refused_and_journalled(repo):
    unconfined(repo, DESCEND + 'descend("own", 170)')
    assert inside(repo, DESCEND + 'descend("own", 170); print(fails(os.mkdir, "a"))') == "EACCES\n"
    assert [event["reason"] for event in repo.events()] == ["unreadable"]


RARE_CALLS = {
    "truncate past RLIMIT_FSIZE": """
        import resource
        os.truncate("own/file", 3000)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, resource.RLIM_INFINITY))
        signal.signal(signal.SIGXFSZ, lambda *_: print("SIGXFSZ"))
        for size in (4000, 2000, 0, 1000, 1001):
            print(fails(os.truncate, "own/file", size), os.path.getsize("own/file"))
    """,
    "openat2 with any flag": """
        for bit in (22, 25, 31, 32, 33, 63):
            for path, more in ("own/file", 0), ("own/new", os.O_CREAT), ("own", 0):
                how = struct.pack("3Q", os.O_WRONLY | more | 1 << bit, 0o600 if more else 0, 0)
                print(bit, path, fails(call, "openat2", -100, path, how, 24))
        fails(os.unlink, "own/new"); os.mkfifo("own/fifo")
        how = struct.pack("3Q", os.O_RDWR | 1 << 32, 0, 0)
        print(fails(call, "openat2", -100, "own/fifo", how, 24)); os.unlink("own/fifo")
    """,
    "rename that leaves a whiteout": """
        for flags in (4, 5, 6, 8):
            open("A.md", "w")
            print(fails(call, "renameat2", -100, "A.md", -100, "B.md", flags))
            print(stat.S_ISCHR(os.stat("A.md").st_mode), fails(os.unlink, "B.md"))
            os.unlink("A.md")
    """,
}


@pytest.mark.parametrize("calls", RARE_CALLS)
def test_a_rare_call_gets_the_kernels_answer(repo, calls):
    source = "errno.errorcode[134] = 'EFTYPE'\n" + textwrap.dedent(RARE_CALLS[calls])
    assert inside(repo, source) == unconfined(repo, source)
    assert repo.events() == []


def test_a_profile_grants_a_device_outside_dev(make_repo, who):
    need(os.geteuid() == 0, "root, to make a device")
    repo = make_repo('[roles.with]\nprofiles = ["null"]\n[roles.without]\n', {}, user=who)
    (repo.base / "devices").mkdir()
    listed, in_folder = repo.base / "null", repo.base / "devices/null"
    for path in (listed, in_folder):
        os.mknod(path, stat.S_IFCHR | 0o600, os.stat("/dev/null").st_rdev)
    repo.write({".seisin-profiles/null.toml": f'devices = ["{listed}", "{in_folder.parent}"]\n'})
    assert repo.sh("with", f"echo x > {listed}").returncode == 0
    assert repo.sh("with", f"echo x > {in_folder}").returncode != 0
    assert repo.sh("without", f"echo x > {listed}").returncode != 0
    assert [event["reason"] for event in repo.events()] == ["unreachable", "outside"]


def test_a_32_bit_program_is_told_why_it_cannot_run(any_shop):
    need(platform.machine() == "x86_64" and shutil.which("cc"), "a C compiler for x86-64")
    # Call 257 is openat in the 64-bit table, so it must not be taken for one.
    source = """void _start(void) { int number = 257;
        __asm__ volatile("int $0x80" : "+a"(number) : "b"(-100), "c"("src/web/x"), "d"(0101));
        __asm__ volatile("int $0x80" : : "a"(1), "b"(0)); __builtin_trap(); }"""
    build = ["cc", "-m32", "-nostdlib", "-static", "-fno-pie", "-xc", "-o", "old", "-"]
    assert any_shop.call(*build, input=source).returncode == 0
    assert any_shop.call("./old").returncode == 0
    done = any_shop.sh("frontend", "./old")
    assert done.returncode != 0 and "old: it is a 32-bit program" in done.stderr
    assert [(e["target"], e["reason"], e["count"]) for e in any_shop.events()] == [
        ("old", "32_bit", 1)
    ]
    assert not (any_shop.root / "src/web/x").exists()


@pytest.mark.parametrize(
    ("command", "works"),
    [
        ("java -version", "Runtime Environment"),
        (GDB, "Breakpoint 1,"),
    ],
    ids=["java", "gdb"],
)
def test_the_jvm_and_gdb_work_and_alert_nobody(make_repo, command, works):
    need(shutil.which(command.split()[0]), command.split()[0])
    repo = make_repo(user="user")
    done = repo.sh("frontend", command)
    assert works in done.stdout + done.stderr and "seisin: denied" not in done.stderr
    assert {event["reason"] for event in repo.events()} == {"harmless"}


@pytest.mark.parametrize(
    "command",
    ["unshare -Ur true", "bwrap --dev-bind / / true", f"HOME=$TMPDIR {CHROMIUM} about:blank"],
    ids=["unshare", "bwrap", "chromium"],
)
def test_a_sandbox_inside_a_run_is_told_the_cause_and_the_flag(make_repo, command):
    repo = make_repo(user="user")
    need(repo.call("unshare", "-Ur", "true").returncode == 0, "user namespaces")
    done = repo.sh("frontend", command)
    assert done.returncode != 0
    assert "cannot set up a user namespace" in done.stderr and "`--no-sandbox`" in done.stderr
    assert "outside the repository" not in done.stderr
