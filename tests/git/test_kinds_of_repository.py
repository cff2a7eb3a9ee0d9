"""Repositories and territories of other shapes than the usual."""

import pytest

from tests.git.conftest import BEGIN
from tests.git.support import FILES, newest_git

WEB = "echo web >> src/web/cart.js; git commit -qam web"
API = "echo api >> src/api/prices.js; git commit -qam api"


def assert_both_commit(team):
    team.web(WEB)
    team.api(API)
    team.web("git switch -qc topic; git tag v1; echo 2 >> src/web/cart.js; git commit -qam again")
    assert team.subjects()[:3] == ["again", "api", "web"]
    assert team.status() == team.denials() == []
    team.person("git fsck --strict")


def test_reftable(make_team):
    team = make_team(begin="true")
    team.repo.env["PATH"] = f"{newest_git()}:{team.repo.env['PATH']}"
    team.person(BEGIN.replace("init", "init --ref-format=reftable"))
    assert_both_commit(team)


@pytest.mark.parametrize(
    "begin",
    [
        BEGIN.replace("init", "init --object-format=sha256"),
        BEGIN.replace("init", "init --separate-git-dir ../apart"),
        f"{BEGIN}; git update-index --split-index; git gc -q",
        f"{BEGIN}; git commit -qm 2 --allow-empty; mv ../repo ../full; cd ..;"
        "git clone -q --depth 1 file://$PWD/full repo",
        f"{BEGIN}; git switch -q --detach",
    ],
    ids=["sha256", "separate", "split index", "shallow", "detached"],
)
def test_other_formats(make_team, begin):
    assert_both_commit(make_team(begin=begin))


def test_the_first_commit(make_team):
    team = make_team(begin="git init -qb main")
    team.api("git add -A")
    team.web("git add -A; git commit -qm web")
    team.api("git commit -qm api")
    assert team.subjects() == ["api", "web"]
    assert team.status() == ["?? README.md", "?? seisin.toml"]


def test_a_persons_sparse_checkout_loses_no_file(make_team):
    begin = f"{BEGIN}; git sparse-checkout set --sparse-index src/web/shown src/api"
    team = make_team(files=FILES | {"src/web/shown/a": "", "src/web/left/b": ""}, begin=begin)
    assert team.web("git status -s") == ""
    team.web(f"{WEB}; git reset -q --hard")
    assert team.person("git show --format= --name-only") == "src/web/cart.js\n"
    assert not (team.root / "src/web/left").exists()
    assert team.status() == team.denials() == []


def test_a_submodule_is_committed_in_and_bumped(make_team):
    begin = f"""{BEGIN}; git init -q ../library; cd ../library; touch a; git add a; git commit -qm a
        cd ../repo; git -c protocol.file.allow=always submodule -q add ../library src/web/lib
        git commit -qm submodule"""
    team = make_team(begin=begin)
    team.web("cd src/web/lib; echo x > a; git commit -qam inner; cd ..; git commit -qam bump")
    assert team.person("git -C src/web/lib log -1 --format=%s; git status -s") == "inner\n"
    assert team.subjects()[0] == "bump"
    assert "src/web/lib" in team.web("git submodule status")
    team.api(API)
    assert team.denials() == []
    assert "belongs to web" in team.api.refused("git -C src/web/lib reset HEAD~1")


def test_a_policy_below_the_top_of_the_repository(make_team):
    begin = "mkdir ../app; mv * ../app; mv ../app .; touch outside; " + BEGIN
    team = make_team(begin=begin)
    team.repo.root = team.root = team.root / "app"
    team.person("echo x > ../outside")
    team.web(WEB)
    team.shell("web", "--worktree")(WEB)
    assert team.status() == [" M outside"]
    assert len(team.subjects("seisin/web")) == 3


def test_wildcards_exceptions_and_odd_names(make_team):
    policy = """[roles.web]
writes = ["**", { except = "src/**" }, "src/**/*.css", "src/o d[x]/**"]
never_writes = ["docs/legal/**"]
commit = "own"
"""
    own = ["top", "docs/a", "src/api/x.css", "src/o d[x]/\udcff\n*", "src/o d[x]/#!"]
    foreign = ["src/api/x.js", "src/x.css.map", "docs/legal/a", "src/o dx/a", "docs/.envrc"]
    foreign += ["src/deep/er/a"]
    team = make_team(policy, dict.fromkeys(own + foreign, "old\n"))
    new = {f"{name}.css": "" for name in ("new", "src/deep/er/new", "docs/legal/new")}
    team.repo.write(dict.fromkeys(own + foreign, "edited\n") | new | {"src/new.js": ""})
    team.web("git stash -qu; git stash pop -q; git add -A; git commit -qm all")
    committed = team.person("git show -z --format= --name-only").split("\0")[:-1]
    assert set(committed) == {*own, "new.css", "src/deep/er/new.css"}
    assert team.denials() == []


def test_a_narrowed_run_commits_less_and_the_next_run_the_rest(team):
    team.repo.write({"src/web/cart.js": "x", "src/web/page.js": "x", "src/web/new.js": ""})
    team.shell("web", "--only", "src/web/cart.js")("git add -A; git commit -qm narrow")
    assert team.status() == [" M src/web/page.js", "?? src/web/new.js"]
    team.web("git add -A; git commit -qm rest")
    assert team.status() == []


def test_a_persons_ignore_lists_and_aliases_apply(team):
    team.person("""mkdir -p ~/.config/git; echo '*.a' > ~/.config/git/ignore
        echo '*.b' > .git/info/exclude; git config alias.save '!git add -A && git commit -qm'""")
    team.web("touch src/web/x.{a,b,c}; git save saved")
    assert team.person("git show --format= --name-only") == "src/web/x.c\n"
