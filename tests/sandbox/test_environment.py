import pytest

from tests.sandbox.probes import assert_allowed, assert_denied, denials, end, hold
from tests.support import SHOP, SHOP_FILES

HOME_FILES = {
    "../home/.ssh/id": "made-up\n",
    "../home/.npmrc": "made-up\n",
    "../home/notes.txt": "notes\n",
    "../schemas/v1/order.json": "{}\n",
    "../schemas/v2/order.json": "{}\n",
    "../tools/bin/greet": "#!/bin/sh\necho hello\n",
}


@pytest.fixture
def make(make_repo, who):
    def make(addition):
        repo = make_repo(f"{SHOP}{addition}\n", SHOP_FILES | HOME_FILES, user=who)
        (repo.base / "tools/bin/greet").chmod(0o755)
        return repo

    return make


def reading(*paths):
    return {path: f"open({path!r}).read()" for path in paths}


def test_a_variable_is_absent_unless_it_is_listed(make):
    repo = make('env = ["BUILD_ID", "UNSET"]')
    env = {"BUILD_ID": "7", "DEPLOY_TOKEN": "x", "SSH_AUTH_SOCK": "x", "SEISIN_ROLE": "other"}
    runs = {role: hold(repo, role, env=env | {"TERM": "xterm"}) for role in ("frontend", "backend")}
    for role, run in runs.items():
        assert not {"DEPLOY_TOKEN", "SSH_AUTH_SOCK", "UNSET"} & set(run.environ)
        assert (run.environ["SEISIN_ROLE"], run.environ["TERM"]) == (role, "xterm")
        assert run.environ["SEISIN_CONFIG"] == str(repo.root / "seisin.toml")
        assert run.environ.get("BUILD_ID") == ("7" if role == "backend" else None)
        end(run)


def test_a_roles_own_node_options_are_kept(make):
    repo = make('env = ["NODE_OPTIONS"]')
    done = repo.sh("backend", 'echo "$NODE_OPTIONS"', env={"NODE_OPTIONS": "--no-warnings"})
    assert "node-fetch.cjs" in done.stdout and "--no-warnings" in done.stdout


def test_isolating_credentials_hides_them_and_leaves_the_rest_of_home(make):
    repo = make('[runtime]\nisolate = "credentials"')
    hidden = reading("../home/.ssh/id", "../home/.npmrc")
    assert_denied(repo, "frontend", hidden)
    assert denials(repo, "file", "action", "reason") == {("read", "hidden")}
    assert_allowed(repo, "frontend", reading("../home/notes.txt"))
    repo.write({"seisin.toml": SHOP})
    assert_allowed(repo, "frontend", hidden)


def test_credentials_made_after_the_launch_are_hidden_too(make):
    repo = make('[runtime]\nisolate = "credentials"')
    script = "echo; read x; cat ~/later.txt ~/.aws/credentials"
    run = repo.start("run", "frontend", "--", "sh", "-c", script, stdin=-1)
    run.stdout.readline()
    repo.write({"../home/.aws/credentials": "made-up\n", "../home/later.txt": "later\n"})
    assert run.communicate("\n")[0] == "later\n"


def test_isolating_home_gives_each_role_one_of_its_own_that_lasts(make):
    repo = make("[runtime]\nisolate = true")
    home = repo.sh("frontend", "echo kept > ~/state && echo $HOME").stdout.strip()
    assert home and home != str(repo.home)
    assert repo.sh("frontend", "cat ~/state").stdout == "kept\n"
    acts = reading(f"{home}/state", "../home/.ssh/id") | {"write": f"open('{home}/new', 'w')"}
    assert_denied(repo, "backend", acts)
    assert_allowed(repo, None, acts)


def test_reading_the_territory_shuts_all_but_the_system_the_repository_and_reads(make):
    repo = make('reads = ["../schemas/$VERSION/**"]\n[runtime]\nread = "territory"')
    flags = ("--var", "VERSION=v1")
    shut = reading("../home/notes.txt", "../schemas/v2/order.json")
    assert_denied(repo, "backend", shut, *flags)
    assert_allowed(repo, None, shut)
    open_ = reading("src/web/cart.js", "/etc/passwd", "../schemas/v1/order.json")
    assert_allowed(repo, "backend", open_, *flags)
    assert_denied(repo, "backend", {"write": "open('../schemas/v1/order.json', 'a')"}, *flags)
    assert_denied(repo, "frontend", reading("../schemas/v1/order.json"))


def test_everyday_look_ups_work_when_only_the_territory_is_read(make):
    repo = make('[runtime]\nread = "territory"')
    script = "whoami && getent hosts localhost && head -1 /proc/self/status && echo > /dev/null"
    done = repo.sh("frontend", script)
    assert (done.returncode, done.stdout) == (0, repo.call("sh", "-c", script).stdout)


def test_a_toolchain_is_readable_and_leads_the_path(make):
    repo = make('toolchain = ["../tools"]\n[runtime]\nread = "territory"')
    assert repo.sh("backend", "greet").stdout == "hello\n"
    assert repo.cli("run", "backend", "--", "greet").stdout == "hello\n"
    assert repo.sh("frontend", "greet").returncode == 127
    assert repo.sh("frontend", "../tools/bin/greet").returncode == 126


def test_scratch_can_come_from_a_variable_and_a_missing_one_is_refused(make):
    repo = make('[runtime]\nwrites = ["$OUT"]')
    acts = {"write": "open('../schemas/v2/new', 'w')"}
    assert_allowed(repo, "frontend", acts, "--var", f"OUT={repo.base}/schemas/v2")
    assert_denied(repo, "frontend", acts, "--var", f"OUT={repo.base}/schemas/v1")
    done = repo.sh("frontend", "true")
    assert done.returncode == 2 and "--var OUT=" in done.stderr
