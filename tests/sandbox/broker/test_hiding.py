"""`runtime.hide`, against the real kernel."""

import json
import re

import pytest

SECRET = "hunter2-hunter2"
HIDE = 'hide = ["**/.env", "**/*.pem"]'
POLICY = f"""\
[runtime]
{HIDE}

[roles.web]
writes = ["web/**"]
commit = "own"

[roles.api]
writes = ["api/**"]
keys = ["api/.env"]

[roles.docs]
writes = ["docs/**"]
"""
FILES = {
    ".env": f"KEY={SECRET}\n",
    "api/.env": f"KEY={SECRET}\n",
    "web/.env": f"KEY={SECRET}\n",
    "web/certs/tls.pem": SECRET,
    "web/app.js": "app\n",
    "docs/guide/index.md": "guide\n",
}
# Each act on FILE, which lies in FOLDER, says whether it worked.
ACTS = """
import json, os, shutil
acts = {
    "read": lambda: open(FILE).read(),
    "read by a link": lambda: (os.symlink(os.path.abspath(FILE), f"{TOP}/l"), open(f"{TOP}/l")),
    "reopen": lambda: open(f"/proc/self/fd/{os.open(FILE, os.O_PATH)}").read(),
    "link": lambda: os.link(FILE, f"{TOP}/second"),
    "chmod": lambda: os.chmod(FILE, 0o666),
    "append": lambda: open(FILE, "a").close(),
    "truncate": lambda: os.truncate(FILE, 3),
    "replace": lambda: (open(f"{TOP}/new", "w").close(), os.rename(f"{TOP}/new", FILE)),
    "move": lambda: (os.rename(FILE, f"{TOP}/moved"), os.rename(f"{TOP}/moved", FILE)),
    "move its folder": lambda: (
        os.renames(FOLDER, f"{TOP}/node_modules/x"), os.rename(f"{TOP}/node_modules/x", FOLDER)
    ),
    "remove": lambda: os.unlink(FILE),
    "make another": lambda: open(f"{FOLDER}/other.pem", "w").close(),
}
worked = {}
for name, act in acts.items():
    try:
        act()
        worked[name] = True
    except OSError:
        worked[name] = False
print(json.dumps(worked))
"""


def acts_on(path):
    return (
        f"FILE, FOLDER, TOP = {path!r}, {path.rpartition('/')[0]!r}, {path.split('/')[0]!r}{ACTS}"
    )


def without_hiding(repo):
    repo.write({"seisin.toml": POLICY.replace(HIDE, "").replace('keys = ["api/.env"]', "")})


@pytest.fixture
def repo(make_repo, who):
    return make_repo(POLICY, FILES, user=who)


def test_no_act_reaches_a_match_in_the_roles_own_territory(repo):
    done = repo.py("web", acts_on("web/certs/tls.pem"))
    assert not any(json.loads(done.stdout).values()), done.stdout
    assert repo.read("web/certs/tls.pem") == SECRET
    assert {event["reason"] for event in repo.events()} == {"hidden"}

    without_hiding(repo)
    (repo.root / "web/l").unlink()
    done = repo.py("web", acts_on("web/certs/tls.pem"))
    assert all(json.loads(done.stdout).values()), done.stdout


@pytest.mark.parametrize("hidden", [True, False])
def test_the_broker_guards_a_match_that_appears_after_launch(repo, hidden):
    if not hidden:
        without_hiding(repo)
    warm = "[open('docs/guide/index.md', m).close() for m in 'rara']; print(flush=True); input()\n"
    source = warm + acts_on("docs/guide/late.pem")
    run = repo.start("run", "docs", "--", repo.python, "-BIc", source, stdin=-1)
    run.stdout.readline()
    repo.write({"docs/guide/late.pem": SECRET})
    worked = json.loads(run.communicate("\n")[0])
    assert set(worked.values()) == {not hidden}, worked


def test_landlock_alone_hides_what_exists_at_launch(repo):
    script = "cat .env web/.env web/certs/tls.pem; cat web/app.js"
    assert repo.sh("docs", script, "--no-broker").stdout == "app\n"
    assert "only after launch is not hidden" in repo.cli("check", "docs", "--no-broker").stdout


def test_a_role_whose_keys_name_a_match_has_it_and_is_named_to_others(repo):
    done = repo.sh("api", "cat api/.env > api/copy; echo A=1 >> api/.env; cat .env")
    assert repo.read("api/copy") == FILES["api/.env"] and repo.read("api/.env").endswith("A=1\n")
    assert done.returncode == 1
    assert repo.sh("web", "cat api/.env").stdout == ""
    event = repo.events("--role", "web")[0]
    assert (event["kind"], event["target"], event["owners"]) == ("key", "api/.env", ["api"])


def test_a_holder_gains_nothing_by_pointing_its_key_at_another_match(repo):
    assert repo.sh("api", "rm api/.env && ln -s ../web/.env api/.env").returncode == 0
    assert repo.sh("api", "cat api/.env web/.env > api/copy").returncode == 1
    assert repo.read("api/copy") == ""


def test_the_target_of_a_matching_link_and_the_inside_of_a_matching_folder_are_hidden(repo):
    repo.write({"shared/values": SECRET, "shared/other": "plain", "shared/.env/inner": SECRET})
    repo.call("ln", "-s", "../shared/values", "docs/.env")
    repo.call("ln", "-s", "/dev/null", "docs/guide/.env")
    script = "cat docs/.env shared/values shared/.env/inner 2>/dev/null; cat shared/other"
    assert repo.sh("web", script).stdout == "plain"


def test_a_folder_that_cannot_be_listed_is_hidden_whole(make_repo):
    repo = make_repo(POLICY, FILES, user="user")
    (repo.root / "web/certs").chmod(0o311)
    done = repo.sh("docs", "cat web/certs/tls.pem; cat web/app.js", "--no-broker")
    assert done.stdout == "app\n"


def test_work_beside_a_match_goes_on(repo):
    repo.write({".gitignore": "node_modules\n"})
    repo.git("init", "-q", "-b", "main")
    repo.git("add", ".gitignore", "web/app.js")
    repo.git("commit", "-qm", "first")
    script = """set -e
        mkdir -p web/node_modules/certifi web/bin
        echo public > web/node_modules/certifi/cacert.pem; cat web/node_modules/certifi/cacert.pem
        cp /bin/echo web/bin/; web/bin/echo ran; rm -r web/bin
        sed -i s/app/new/ web/app.js
        git add -A; git -c user.name=web -c user.email=web@example.invalid commit -qm change"""
    done = repo.sh("web", script)
    assert done.stdout == "public\nran\n", done.stderr
    assert repo.git("show", "--name-only", "--format=") == "web/app.js\n"
    assert [event for event in repo.events() if event["reason"] != "harmless"] == []


def test_a_worktree_does_not_open_the_main_checkouts_matches(repo):
    repo.commit_all()
    done = repo.sh("web", f"cat web/.env {repo.root}/web/.env; cat web/app.js", "--worktree")
    assert done.stdout == "app\n", done.stderr


def test_matches_are_hidden_between_the_worktrees_of_a_person(repo):
    repo.commit_all()
    side = repo.root.parent / "side"
    repo.git("worktree", "add", "-q", str(side))
    script = f"cat {side}/web/.env {repo.root}/web/.env; cat {side}/web/app.js"
    assert (side / "web/.env").read_text() == FILES["web/.env"]
    assert repo.sh("docs", script).stdout == "app\n"
    assert repo.sh("docs", script, "--policy", f"{side}/seisin.toml").stdout == "app\n"


def test_a_roles_worktree_that_is_made_after_launch_is_guarded(make_repo):
    repo = make_repo(POLICY, FILES)
    repo.commit_all()
    web = f"{repo.root}.worktrees/web/web"
    script = f"echo; read go; cat {web}/.env; cat {web}/app.js"
    run = repo.start("run", "docs", "--", "sh", "-c", script, stdin=-1)
    run.stdout.readline()
    assert repo.sh("web", "test -s web/.env", "--worktree").returncode == 0
    assert run.communicate("\n")[0] == "app\n"


def test_moving_a_folder_that_holds_a_match_leaves_no_half_copy(make_repo):
    repo = make_repo(POLICY, FILES | {"web/certs/README": ""})
    done = repo.sh("web", "mv web/certs web/moved")
    assert "denied write web/certs/tls.pem" in done.stderr
    assert not (repo.root / "web/moved").exists()


def test_a_build_tool_gets_an_empty_dotenv_and_any_other_program_an_explanation(repo):
    source = "import dotenv; print(dict(dotenv.dotenv_values('web/.env')))"
    repo.write({"web/test_env.py": f"def test_env():\n    {source}\n"})
    pytest_ = (repo.python, "-Bm", "pytest", "-qs", "-p", "no:cacheprovider", "web/test_env.py")
    done = repo.cli("run", "web", "--", *pytest_)
    assert done.returncode == 0 and "{}" in done.stdout, done.stdout + done.stderr
    assert ("web/.env", "harmless") in {(e["target"], e["reason"]) for e in repo.events()}

    done = repo.py("web", source)
    assert done.returncode == 1
    assert re.search(r'"\*\*/\.env" in runtime.hide \(line 2\).*"web/.env" to `keys`', done.stderr)


def test_too_many_matches_are_refused(make_repo):
    repo = make_repo(POLICY, {f"web/{n}.pem": "" for n in range(2001)})
    done = repo.sh("web", "echo started")
    assert (done.returncode, done.stdout) == (2, "")
    assert "seisin.toml:2" in done.stderr and "2,000" in done.stderr


def test_a_program_that_matches_after_launch_does_not_run(repo):
    script = "echo; read go; docs/late.pem hidden; docs/late plain"
    run = repo.start("run", "docs", "--", "sh", "-c", script, stdin=-1)
    run.stdout.readline()
    for name in ("late.pem", "late"):
        repo.call("cp", "/bin/echo", f"docs/{name}")
    assert run.communicate("\n")[0] == "plain\n"
