"""Other calls go on while a large folder is renamed, and none slips into it."""

from tests.sandbox.broker.test_broker import inside

POLICY = """\
[roles.me]
writes = ["own/**"]
never_writes = ["own/moved/*/*.lock"]
"""
FILES = {f"own/large/d{n // 100}/f{n}": "" for n in range(2000)}
# Calls are received in the order in which their callers went to sleep.
RENAMING = """
        os.chdir("own")
        outcome = []
        def begin(old, new):
            mover = threading.Thread(target=lambda: outcome.append(fails(os.rename, old, new)))
            mover.start()
            while mover.is_alive() and not is_asked(mover): time.sleep(0.001)
            return mover
        def is_asked(thread):
            try: return open(f"/proc/self/task/{thread.native_id}/syscall").read().split()[0] in RENAMES
            except OSError: return False
        RENAMES = [str(NR[name]) for name in NR if name.startswith("rename")]
"""  # noqa: E501


def test_a_write_elsewhere_is_answered_while_the_rename_waits(make_repo):
    inside(make_repo(POLICY, FILES, user="user"), RENAMING + """
        for old, new in [("large", "moved"), ("moved", "large")] * 10:  # we may come too late
            mover = begin(old, new)
            open("elsewhere", "w").close()
            overtook = os.path.isdir(old)
            mover.join()
            if overtook: break
        assert overtook and set(outcome) == {None} and os.path.isdir(new)
    """)  # fmt: skip


def test_a_write_into_the_folder_waits_and_is_judged_where_the_folder_then_lies(make_repo):
    repo = make_repo(POLICY, FILES, user="user")
    inside(repo, RENAMING + """
        folder = os.open("large/d0", os.O_PATH)
        def make(name): return fails(os.open, name, os.O_CREAT | os.O_WRONLY, dir_fd=folder)
        assert make("before.lock") is None
        os.unlink("large/d0/before.lock")
        mover = begin("large", "moved")
        assert make("late.lock") == "EACCES" and make("late.txt") is None
        mover.join()
        assert outcome == [None]
    """)  # fmt: skip
    assert [event["target"] for event in repo.events()] == ["own/moved/d0/late.lock"]
    assert repo.cli("undo").returncode == 0
    assert sum(path.is_file() for path in (repo.root / "own/large").rglob("*")) == len(FILES)
