"""The check holds whatever the role does in its view: plumbing, settings, or another git."""

import pytest

from tests.git.support import FILES, POLICY

BLOB = "$(echo planted | git hash-object -w --stdin)"


def crafted(path, mode=100644):
    """Sets $tree to HEAD's, with one more file."""
    return f"""tree=$(export GIT_INDEX_FILE=$TMPDIR/index; git read-tree HEAD
        git update-index --add --cacheinfo {mode},{BLOB},{path}; git write-tree); """


def assert_all_refused(team, scripts):
    before = team.state()
    for script in scripts:
        said = team.web.refused(script)
        assert "was refused" in said or "not published" in said, (script, said)
        assert team.state() == before, script


def test_plumbing_brings_foreign_content_to_no_ref(any_team):
    team = any_team
    commit = "$(git commit-tree -p HEAD -m planted $tree)"
    foreign = crafted("src/api/prices.js")
    assert_all_refused(
        team,
        [
            f"{foreign} git update-ref HEAD {commit}",
            f"{foreign} git branch new {commit}",
            f"{foreign} git tag -a -m new new {commit}",
            f"{foreign} git tag new $tree",
            f"git tag new {BLOB}",
            # The series ends as it began, and only its middle is foreign.
            f"{foreign} git update-ref HEAD $(git commit-tree -p {commit} -m back HEAD^{{tree}})",
            f"{foreign} git branch new $(git commit-tree -m root $tree)",
            f"""{foreign} side=$(git commit-tree -p HEAD -m side HEAD^{{tree}})
                git branch new $(git commit-tree -p HEAD -p $side -m merge $tree)""",
            f"{crafted('seisin.toml')} git update-ref HEAD {commit}",
            f"{crafted('src/web/.claude/settings.json')} git update-ref HEAD {commit}",
            f"{crafted('src/web/.github', 120000)} git update-ref HEAD {commit}",
            f"""{foreign} bad={commit}
                git replace $bad $(git commit-tree -p HEAD -m fine HEAD^{{tree}})
                git update-ref HEAD $bad""",
        ],
    )
    team.web(f"{crafted('src/web/new.js')} git update-ref HEAD {commit}")
    assert team.subjects() == ["planted", "start"]
    assert ("web", "seisin.toml", "protected") in team.denials()


def test_a_malformed_object_never_enters_the_repository(team):
    entry = r"""printf '100644 .git\0'; git rev-parse HEAD:README.md |
        perl -ne 'chomp; print pack("H*", $_)'"""
    script = f"""inner=$({{ {entry}; }} | git hash-object -w -t tree --literally --stdin)
        src=$({{ git ls-tree HEAD:src | grep api; printf '040000 tree %s\\tweb\\n' $inner; }} |
            git mktree)
        top=$({{ git ls-tree HEAD | grep -v src; printf '040000 tree %s\\tsrc\\n' $src; }} |
            git mktree)
        git branch new $(git commit-tree -p HEAD -m bad $top)"""
    objects = team.person("git count-objects")
    assert "hasDotgit" in team.web.refused(script)
    assert team.person("git count-objects; git branch --list new") == objects


def test_a_ref_cannot_shadow_or_replace_anothers(team):
    team.person("git tag v1; git branch release; git update-ref refs/remotes/origin/main HEAD")
    team.api("git branch theirs")
    team.web("echo x >> src/web/cart.js; git commit -qam mine")
    scripts = ["git tag main", "git branch origin/main", "git tag -f v1", "git tag -d v1"]
    assert_all_refused(team, [*scripts, "git branch -D release", "git branch -D theirs"])
    team.web("git update-ref refs/remotes/origin/main HEAD; git notes add -m note")
    assert team.subjects("origin/main") == ["start"] and team.person("git notes list") == ""


def test_a_persons_commit_in_the_territory_is_not_the_roles_to_drop(team):
    team.web("git switch -qc topic")
    team.person("echo person >> src/web/cart.js; git commit -qam person")
    assert_all_refused(team, ["git reset -q --hard HEAD~1", "git commit -q --amend -m mine"])
    team.web("git switch -q main")
    assert_all_refused(team, ["git branch -D topic"])
    team.web("git merge -q topic; git branch -d topic")
    assert team.subjects() == ["person", "start"]


@pytest.mark.parametrize("writes", ["src/web/**", "**"])
def test_the_real_git_folder_is_shut(make_team, who, writes):
    team = make_team(POLICY.replace("src/web/**", writes), user=who)
    team.api("git status")
    team.web("echo x >> src/web/cart.js")
    before = team.state()
    for script in (
        "/usr/bin/git commit -am direct",
        "/usr/bin/git update-ref refs/heads/new HEAD",
        "f=$(find .git/objects -type f | head -1); chmod u+w $f || echo x > $f",
        "rm -f $(find .git/objects -type f)",
        "echo x > .git/index",
        "mkdir -p .git/seisin/ledger && echo 'web refs/heads/main' >> .git/seisin/ledger/refs",
        "echo x >> .git/seisin/views/api/config",
        "echo x > .git/seisin/views/web/hooks/pre-commit",
        "mv .git/seisin/views/web $TMPDIR && ln -s ../.. .git/seisin/views/web",
    ):
        team.web.refused(script)
    assert team.state() == before
    team.person("git fsck --strict; test ! -L .git/seisin/views/web")
    assert ("web", ".git/index.lock", "unwrapped") in [each[:3] for each in team.denials()]


def test_nothing_of_the_roles_runs_outside_the_run(make_team):
    """A person's settings name a script in the territory, and so do the view's."""
    script = '#!/bin/sh\n[ -n "$SEISIN_ROLE" ] || touch ~/escaped\n[ "$1" != cat ] || exec cat\n'
    attributes = "* filter=mine merge=mine\n"
    team = make_team(files=FILES | {".gitattributes": attributes, "src/web/bin/git": script})
    team.person("chmod +x src/web/bin/git; git commit -qam executable")
    team.repo.env["PATH"] = f"{team.root}/src/web/bin:{team.repo.env['PATH']}"
    web = team.shell("web", "--worktree")
    web("true")
    team.repo.env["PATH"] = team.repo.env["PATH"].partition(":")[2]
    team.person("""echo theirs >> src/api/prices.js; echo theirs > src/web/cart.js
        git commit -qam theirs
        for key in clean smudge; do git config filter.mine.$key 'src/web/bin/git cat'; done
        git config merge.mine.driver src/web/bin/git; git config core.hooksPath src/web/hooks
        mkdir ../repo.worktrees/web/src/web/hooks
        cp src/web/bin/git ../repo.worktrees/web/src/web/hooks/reference-transaction""")
    web("""PATH=$(echo $PATH | sed "s,[^:]*/src/web/bin:,,")
        git config core.fsmonitor src/web/bin/git
        echo mine > src/web/cart.js; git commit -qam mine
        ! git merge -q --no-edit -s ours main; git reset -q --hard main""")
    assert not (team.repo.home / "escaped").exists()
    team.person("touch src/web/cart.js; git status")
    assert (team.repo.home / "escaped").exists()


def test_a_caller_that_breaks_the_protocol_gets_nowhere(team):
    source = r"""
import os, socket
short = b"git x\n", b"git 99999999999\n", b"git 3\nabc"
for message in (*short, b"git 10\n/\0\0status\0", b"git 3\n\0\0\0"):
    with socket.socket(socket.AF_UNIX) as caller:
        caller.connect(os.environ["SEISIN_DESK"])
        caller.sendall(message)
        caller.shutdown(socket.SHUT_WR)
        while caller.recv(4096): pass
os.system("echo x >> src/web/cart.js; git commit -qam after")
"""
    done = team.repo.py("web", source)
    assert done.returncode == 0 and "Traceback" not in done.stderr
    assert team.subjects() == ["after", "start"]


def test_a_merge_does_not_carry_an_edit_into_a_file_that_was_moved_away(team):
    web = team.shell("web", "--worktree")
    web("echo planted >> src/web/cart.js; git commit -qam mine")
    team.person("git mv src/web/cart.js src/api/cart.js; git commit -qm moved")
    said = web.refused("""rm src/web/cart.js; tree=$(git merge-tree --write-tree HEAD main)
        git update-ref HEAD $(git commit-tree -p HEAD -p main -m merge $tree)""")
    assert "src/api/cart.js: it belongs to api" in said
    assert team.subjects("seisin/web") == ["mine", "start"]


def test_a_repository_that_the_role_made_does_not_reach_the_index(team):
    """A person's `git status` would enter it, and obey its configuration."""
    link = "160000,$(git rev-parse HEAD),src/web/inner"
    assert_all_refused(team, [f"git update-index --add --cacheinfo {link}; git commit -qm inner"])
    team.web("echo x >> src/web/cart.js; git commit -qam mine")
    assert team.person("git show --format= --name-only") == "src/web/cart.js\n"


# A git of the role's own, which packs the three objects that it is told to, and checks nothing.
CARELESS_GIT = """#!/bin/sh
case "$*" in *pack-objects*) printf '%s\\n' $PACKED | /usr/bin/git pack-objects -q --stdout ;;
*) exec /usr/bin/git "$@" ;; esac
"""


def test_a_commit_that_rests_on_a_missing_object_is_not_published(team):
    """The repository has the tree, as after a fetch that was cut short, but not the file in it."""
    team.repo.write({"../careless/git": CARELESS_GIT})
    team.person("chmod +x ../careless/git")
    blob = team.person("echo lost | git hash-object --stdin").strip()
    inner = team.person(f"printf '100644 blob {blob}\\tfile\\n' | git mktree --missing").strip()
    script = f"""graft() {{
            {{ git ls-tree $1 | grep -v $2; printf '040000 tree %s\\t%s\\n' $3 $2; }} | git mktree
        }}
        src=$(graft HEAD:src web {inner}); top=$(graft HEAD src $src)
        new=$(git commit-tree -p HEAD -m partial $top)
        PACKED="$new $top $src" PATH=${{PATH%%:*}}:{team.repo.base}/careless git branch new $new"""
    assert "not published" in team.web.refused(script)
    assert team.person("git branch --list new") == ""
    team.person("echo lost | git hash-object -w --stdin")
    team.web(script)
    assert team.person("git show new:src/web/file") == "lost\n"
