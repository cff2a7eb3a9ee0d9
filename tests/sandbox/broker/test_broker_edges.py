"""Files without a name, callers that die, and other corners of the broker."""

import contextlib
import os
import subprocess
from pathlib import Path

import psutil
import pytest

from tests.sandbox.broker.test_broker import POLICY, PRELUDE, inside
from tests.support import SHOP_FILES, need, wait_for

HIDING = POLICY + 'private = ["data/secret"]\n'


@pytest.fixture
def repo(make_repo, who):
    return make_repo(POLICY, SHOP_FILES | {"own/file": "own"}, user=who)


def start_inside(repo, source):
    command = repo.python, "-BIuc", PRELUDE + source
    return repo.start("run", "me", "--", *command, stdin=subprocess.PIPE)


def test_a_file_in_memory_can_be_opened_again(repo):
    inside(repo, """
        fd = os.memfd_create("buffer")
        with open(f"/proc/self/fd/{fd}", "w") as again: again.write("text")
        assert os.read(fd, 9) == b"text"
    """)  # fmt: skip
    assert repo.events() == []


def test_an_open_file_that_lost_its_first_name_is_judged_by_that_name(repo):
    repo.write({"NOTES.md (deleted)": ""})
    inside(repo, """
        fd = os.open("own/file", os.O_RDONLY)
        os.link("own/file", "own/second"); os.unlink("own/file")
        os.fchmod(fd, 0o600)
        fd = os.open("own", os.O_TMPFILE | os.O_WRONLY, 0o644)
        call("linkat", -100, f"/proc/self/fd/{fd}", -100, "own/third", 0x400)
        os.fchmod(fd, 0o600)
        assert [os.stat(f"own/{n}").st_mode & 0o777 for n in ("second", "third")] == [0o600] * 2
        assert fails(os.chmod, "NOTES.md (deleted)", 0) == "EACCES"
    """)  # fmt: skip


def test_writing_in_a_removed_folder_is_no_denial(make_repo, who):
    repo = make_repo('[roles.me]\nwrites = ["dist/**"]\n', {"dist/": ""}, user=who)
    inside(repo, """
        os.chdir("dist"); os.rmdir("../dist")
        assert [fails(open, "x", "w"), fails(os.mkdir, "x")] == ["ENOENT"] * 2
    """)  # fmt: skip
    assert repo.events() == []


def test_a_reader_that_was_killed_while_it_waited_leaves_the_fifo(make_repo):
    repo = make_repo(HIDING)
    run = start_inside(repo, """
def reader():
    return os.fork() or os._exit(len(open("pipe.md").read()))
os.mkfifo("pipe.md")
reader()
with open("pipe.md", "w") as pipe: pipe.write("abc")
print(os.waitstatus_to_exitcode(os.wait()[1]))
pid = reader()
input(); os.kill(pid, 9); input()
""")  # fmt: skip
    assert run.stdout.readline() == "3\n"

    def broker_holds_it():
        with contextlib.suppress(FileNotFoundError):
            links = [os.readlink(fd) for fd in Path(f"/proc/{run.pid}/fd").iterdir()]
            return "yes" if str(repo.root / "pipe.md") in links else "no"

    wait_for(lambda: broker_holds_it() == "yes")
    print(file=run.stdin, flush=True)
    wait_for(lambda: broker_holds_it() == "no", 30)


def test_a_readable_folder_is_not_renamed_to_where_a_hidden_path_will_be(make_repo):
    policy = '[roles.me]\nwrites = ["**"]\n[roles.other]\nprivate = ["data/secret"]\n'
    repo = make_repo(policy, {"a/x/": "", "b/x/": ""})
    inside(repo, """
        os.rename("b", "c")
        assert fails(os.rename, "a", "data") == "EXDEV"
    """)  # fmt: skip


def test_no_process_takes_the_place_of_a_dead_broker(repo):
    """The reaper is stopped, so that the tree lives on. The kernel would now give a listener."""
    run = start_inside(repo, """
allow = ctypes.create_string_buffer(struct.pack("HBBI", 6, 0, 0, 0x7FFF0000))
program = struct.pack("HP", 1, ctypes.addressof(allow))
print("ready"); input()
print(fails(call, "seccomp", 1, 0, program), fails(call, "seccomp", 1, 8, program))
""")  # fmt: skip
    assert run.stdout.readline() == "ready\n"
    (reaper,) = psutil.Process(run.pid).children()
    with subprocess.Popen(["sleep", "600"], process_group=reaper.pid) as anchor:
        reaper.suspend()
        run.kill()
        run.wait()
        print(file=run.stdin, flush=True)
        answer = run.stdout.readline()
        reaper.resume()
        anchor.kill()
    assert answer == "None EBUSY\n"


def test_a_wildcard_among_devices_is_refused(make_repo):
    repo = make_repo('[roles.me]\nprofiles = ["gpu"]\n')
    for device, status in (("/dev/dri/renderD128", 0), ("/dev/dri/render*", 2)):
        repo.write({".seisin-profiles/gpu.toml": f'devices = ["{device}"]\n'})
        assert repo.sh("me", "true").returncode == status


def test_only_also_narrows_what_a_role_owns_in_a_profiles_folder(make_repo):
    policy = '[roles.me]\nwrites = ["**/*.js"]\nprofiles = ["node"]\n'
    repo = make_repo(policy, {"node_modules/": ""})
    inside(repo, """
        open("node_modules/a.json", "w")
        assert fails(open, "node_modules/a.js", "w") == "EACCES"
    """, "--only", "src/**")  # fmt: skip


def test_a_reader_of_a_fifo_goes_on_once_a_silent_writer_has_opened_it(make_repo):
    inside(make_repo(HIDING), """
        os.mkfifo("there.md"); os.mkfifo("back.md")
        if os.fork() == 0:
            with open("there.md") as there, open("back.md", "w") as back: back.write(there.read())
            os._exit(0)
        with open("there.md", "w") as there, open("back.md") as back:
            there.write("echo"); there.close()
            assert back.read() == "echo"
    """)  # fmt: skip


def test_a_storm_of_denials_is_counted_and_costs_no_granted_write(make_repo, who, shortcut):
    policy = '[roles.me]\nwrites = ["mixed/*.md"]\n[roles.other]\nwrites = ["shut/**"]\n'
    repo = make_repo(policy, {"mixed/": "", "shut/": ""}, user=who)
    script = """for folder in shut mixed; do
        for n in $(seq 100); do true > $folder/$n; done; true > $folder/a.md; done; true"""
    assert repo.sh("me", script).returncode == 0
    assert os.listdir(repo.root / "shut") == [] and os.listdir(repo.root / "mixed") == ["a.md"]
    assert len({event["target"] for event in repo.events()}) == 201


def test_a_folder_that_an_exception_names_alone_keeps_its_mode(make_repo, who):
    repo = make_repo('[roles.me]\nwrites = ["**"]\nnever_writes = ["a/*"]\n', {"a/c/": ""}, who)
    script = "touch a/c/one a/c/two && chmod 600 a/c/one && ! chmod 700 a/c && ! touch a/c"
    assert repo.sh("me", script).returncode == 0
    assert {event["target"] for event in repo.events()} == {"a/c"}


def test_each_denial_has_its_callers_name_of_that_moment(repo):
    inside(repo, """
        def denied_as(name):
            libc.prctl(15, name.encode())
            assert fails(open, f"src/api/{name}", "w") == "EACCES"
        denied_as("first"); denied_as("second")
        if not os.fork(): denied_as("child"); os._exit(0)
        os.wait(); denied_as("third")
    """, "--tracer", "seccomp")  # fmt: skip
    names = ["first", "second", "child", "third"]
    assert [(e["target"], e["comm"]) for e in repo.events()] == [(f"src/api/{n}", n) for n in names]


def test_opens_that_the_shortcut_passes_on_keep_their_names_and_leave_nothing_open(repo):
    run = start_inside(repo, """
def tries():
    for size in range(240, 256):
        assert fails(open, "src/api/" + "n" * size, "w") == "EACCES"
        open("n" * (size - 3) + ".md", "w").close()
    assert fails(open, "src/api/" + "n" * 256, "w") == "ENAMETOOLONG"
    assert fails(open, FOREIGN, "x") == "EEXIST"
    assert fails(os.open, "src/api/missing", os.O_WRONLY) == "ENOENT"
    os.kill(os.getpid(), 0)  # a trapped call that holds nothing
    print(flush=True); input()
tries(); tries()
""")  # fmt: skip

    def folders_held():
        assert run.stdout.readline() == "\n", run.stderr.read()
        links = [os.path.realpath(fd) for fd in Path(f"/proc/{run.pid}/fd").iterdir()]
        print(file=run.stdin, flush=True)
        return [link for link in links if link in (str(repo.root), str(repo.root / "src/api"))]

    assert folders_held() == folders_held()
    assert run.wait() == 0
    assert {e["target"] for e in repo.events()} == {"src/api/" + "n" * n for n in range(240, 256)}
    assert len(list(repo.root.glob("nn*.md"))) == 16


def test_an_open_with_no_descriptor_to_spare_makes_and_empties_nothing(repo):
    inside(repo, """
        import resource
        os.mkdir("own/whole")  # with no exception in it, so the shortcut learns to serve it
        for _ in range(2): open("own/whole/file", "w").write("own")
        resource.setrlimit(resource.RLIMIT_NOFILE, (8, 8))
        while not fails(os.dup, 2): pass
        assert fails(open, "own/file", "w") == fails(open, "own/new", "x") == "EMFILE"
        assert os.path.getsize("own/file") == 3 and not os.path.exists("own/new")
        assert fails(open, "own/whole/file", "w") == fails(open, "own/whole/new", "x") == "EMFILE"
        assert os.path.getsize("own/whole/file") == 3 and not os.path.exists("own/whole/new")
        os.close(4)
        open("own/file", "w").close(); open("own/new", "x").close()
    """)  # fmt: skip
    assert repo.read("own/file") == repo.read("own/new") == "" and repo.events() == []


def test_workers_that_make_the_same_folders_at_once_are_never_denied(repo):
    inside(repo, """
        def work(name):
            for n in range(TRIES // 25):
                for below in ("a/b", "a", "", "a", "a/b"):
                    assert fails(os.mkdir, f"own/{n}/{below}") in (None, "ENOENT", "EEXIST")
                    assert fails(open, f"own/{n}/a/b/{name}", "w") in (None, "ENOENT")
        for name in "wxyz":
            if not os.fork(): work(name); os._exit(0)
        assert [os.wait()[1] for _ in range(4)] == [0] * 4
    """)  # fmt: skip
    assert sorted(os.listdir(repo.root / "own/0/a/b")) == list("wxyz") and repo.events() == []


def test_a_folder_that_only_a_chrooted_caller_sees_is_not_called_missing(repo):
    repo.write({"floor/only-inside/": ""})
    need(repo.call("unshare", "--user", "true").returncode == 0, "user namespaces")
    inside(repo, """
        assert fails(os.mkdir, "/only-inside/new") == "ENOENT"
        assert libc.unshare(0x10000000) == 0  # CLONE_NEWUSER
        os.chroot("floor"); os.mkdir("/only-inside/new")
    """)  # fmt: skip
    assert (repo.root / "floor/only-inside/new").is_dir()
