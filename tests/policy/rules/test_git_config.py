"""What git's configuration points to is protected. The real git shows that it would run it."""

import os
import pwd

import pytest

from seisin_linux.policy.rules.git.git_config import Configuration

EVERYTHING = '[roles.all]\nwrites = ["**"]\n'
HOOKS = "[core]\n\thooksPath = hooks\n"
SCRIPT = "#!/bin/sh\necho ran >> ../ran\n"

# The files of configuration, the variables, and the script that git then runs.
CASES = {
    "xdg": ({"../xdg/git/config": HOOKS}, {"XDG_CONFIG_HOME": "{base}/xdg"}, "hooks/pre-commit"),
    "global": ({"../global": HOOKS}, {"GIT_CONFIG_GLOBAL": "{base}/global"}, "hooks/pre-commit"),
    "system": (
        {"../system": HOOKS},
        {"GIT_CONFIG_SYSTEM": "{base}/system", "GIT_CONFIG_NOSYSTEM": "0"},
        "hooks/pre-commit",
    ),
    "variables": (
        {},
        {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "core.hooksPath", "GIT_CONFIG_VALUE_0": "h"},
        "h/pre-commit",
    ),
    "included": (
        {
            "../home/.gitconfig": '\ufeff[includeIf "gitdir:repo/"]\r\npath = ~/w\r\n',
            "../home/w": HOOKS,
        },
        {},
        "hooks/pre-commit",
    ),
    "fsmonitor": ({"../home/.gitconfig": "[core]\nfsmonitor = tools/watch\n"}, {}, "tools/watch"),
    "fsmonitor in words": (
        {"../home/.gitconfig": "[core] fsmonitor = \"sh 'my watch' -q\"\n"},
        {},
        "my watch",
    ),
    "filter": (
        {
            "../home/.gitconfig": '[filter "a"]\nclean = sh clean %f\n',
            ".gitattributes": "a filter=a",
        },
        {},
        "clean",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_what_git_would_run_is_protected(make_repo, case):
    files, variables, script = CASES[case]
    repo = make_repo(EVERYTHING, {script: SCRIPT, "a": ""})
    (repo.root / script).chmod(0o755)
    repo.git("init", "-q")
    overwrite = f"echo >> '{script}'"
    assert repo.sh("all", overwrite).returncode == 0

    repo.write(files)
    repo.env |= {name: value.format(base=repo.base) for name, value in variables.items()}
    repo.commit_all()
    assert "ran" in repo.read("../ran")
    assert repo.sh("all", overwrite).returncode != 0
    assert [(event["target"], event["reason"]) for event in repo.events()] == [
        (script, "protected")
    ]


def trusted(tmp_path, text, **environ):
    (tmp_path / "config").write_text(text)
    return list(Configuration("/home/me", environ).trusted_in("/repo", [f"{tmp_path}/config"]))


@pytest.mark.parametrize(
    ("setting", "path"),
    [
        ("[core]\nhooksPath = :(optional)hooks", "/repo/hooks"),
        ("[core]\nhooksPath = :(optional)~/hooks", "/home/me/hooks"),
        ("[core]\nhooksPath = ~root/hooks", f"{pwd.getpwnam('root').pw_dir}/hooks"),
        ("[core]\nhooksPath = %(prefix)/hooks", "/usr/hooks"),
        ("[core]\nfsmonitor = :(optional)./watch", "/repo/./watch"),
        ("[include]\npath = :(optional)/repo/more", "/repo/more"),
        ('[credential "https://a.test"]\nhelper = !bin/get --all', "/repo/bin/get"),
    ],
)
def test_a_value_is_expanded_as_git_does_it(tmp_path, setting, path):
    assert path in trusted(tmp_path, setting, PATH="/usr/bin")


def test_switches_aliases_and_other_sections_protect_nothing(tmp_path):
    text = "[core]\nfsmonitor = true\npager = less '\n[alias]\nt = !bin/t\n[mine]\nhooksPath = h\n"
    assert trusted(tmp_path, text) == trusted(tmp_path, "")


def test_a_subcommand_is_not_taken_for_a_file_of_that_name(tmp_path):
    (tmp_path / "clean").write_text("")
    (tmp_path / "config").write_text('[filter "lfs"]\nclean = git-lfs clean -- %f\n')
    found = Configuration("/home/me", {}).trusted_in(str(tmp_path), [f"{tmp_path}/config"])
    assert f"{tmp_path}/clean" not in found


def test_the_system_file_of_the_git_on_path_counts(tmp_path):
    for name, text in (("bin/git", ""), ("etc/gitconfig", HOOKS)):
        os.mkdir((tmp_path / name).parent)
        (tmp_path / name).write_text(text)
    assert {"/repo/hooks", "/etc/gitconfig"} <= set(trusted(tmp_path, "", PATH=f"{tmp_path}/bin"))


def test_switching_a_file_off_leaves_dev_null_writable(make_repo):
    repo = make_repo(EVERYTHING, {"../home/.gitconfig": "[core]\nhooksPath = /dev/null\n"})
    repo.git("init", "-q")
    done = repo.cli("explain", "all", "write", "/dev/null", env={"GIT_CONFIG_GLOBAL": "/dev/null"})
    assert done.returncode == 0, done.stdout
