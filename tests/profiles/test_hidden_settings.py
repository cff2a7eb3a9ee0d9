"""`isolate = "credentials"` hides files that tools cannot do without."""

import pytest

from tests.profiles.days import project_of, works
from tests.profiles.projects.node import TOKEN
from tests.profiles.registry import HOST, URL
from tests.support import SHOP_FILES

POLICY = f"""\
[runtime]
isolate = "credentials"

[roles.dev]
writes = ["src/**"]
profiles = ["node", "python"]
network = ["{HOST}"]

[roles.plain]
writes = ["docs/**"]
"""


def at_home(repo, files):
    repo.write({str(repo.home / name): text for name, text in files.items()})


@pytest.fixture
def repo(make_repo, who):
    return make_repo(POLICY, SHOP_FILES, user=who)


def test_git_reads_its_settings_and_not_its_logins(repo):
    repo.commit_all()
    settings = {"config": "[include]\npath = work\n", "work": "[alias]\nst = status --short\n"}
    files = settings | {"ignore": "*.bak\n", "attributes": "", "credentials": TOKEN}
    at_home(repo, {f".config/git/{name}": text for name, text in files.items()})
    repo.write({"a.bak": "", "new": ""})
    assert works(repo, "plain", "git st 2>&1") == "?? new\n"
    assert repo.sh("plain", "cat ~/.config/git/credentials").returncode
    assert repo.events()[-1]["reason"] == "hidden"


@pytest.mark.parametrize("isolate", ["credentials", "home"])
def test_yarn_1_starts_beneath_a_hidden_npmrc(checkout, isolate):
    repo = checkout(project_of("yarn", False), POLICY.replace("credentials", isolate))
    settings = "test -e ~/.npmrc || cat ../../.npmrc > ~/.npmrc"  # a HOME of its own has none
    assert "hello" in works(repo, "dev", f"{settings}; yarn install && yarn run greet")


def test_a_task_of_turbo_reaches_a_listed_host(checkout):
    repo = checkout(project_of("pnpm", True), POLICY.replace('"src/**"', '"**"'))
    repo.write({"packages/lib/build.js": f"await fetch('{URL}/npm/greeting');\n"})
    build = "turbo run build --filter lib"
    works(repo, "dev", f"pnpm install && {build}")
    assert repo.sh("dev", f"{build} --env-mode strict --force").returncode


@pytest.mark.parametrize("folder", [".config", ".config/turborepo"])
def test_turbo_alone_does_without_its_folder_of_settings(repo, folder):
    (repo.home / folder).parent.mkdir(exist_ok=True)
    as_turbo = 'cp /bin/mkdir "$TMPDIR/turbo"; "$TMPDIR/turbo"'  # the pinned one no longer tries
    repo.sh("dev", f"{as_turbo} ~/{folder}; mkdir ~/{folder}")
    reasons = {event["comm"]: event["reason"] for event in repo.events()}
    assert reasons == {"turbo": "harmless", "mkdir": "hidden"}


def test_npm_warns_of_no_setting_of_ours(checkout):
    repo = checkout(project_of("npm", False), POLICY.replace('"credentials"', "false"))
    assert works(repo, "dev", "npm config get registry 2>&1") == f"{URL}/npm/\n"


COPIES = {
    ".npmrc": (
        f"\ufeffregistry = https://ada:{TOKEN}'/x@a.test/npm/\r\n; _auth={TOKEN}\r\n"
        f"@shop:registry=https://b.test/@shop\r\n//b.test/:_authToken={TOKEN}\r\nunheard-of={TOKEN}",
        "registry = https://a.test/npm/\n@shop:registry=https://b.test/@shop\n",
    ),
    ".config/pip/pip.conf": (
        f"[global]\nproxy =\n    http://{TOKEN}.test\nextra-index-url =\n"
        f"    https://{TOKEN}@a.test/simple\n    https://a:p@{TOKEN}@b.test/simple?key={TOKEN}\n",
        "[global]\nextra-index-url =\n    https://a.test/simple\n    https://b.test/simple\n",
    ),
    ".config/uv/uv.toml": (
        f'extra-index-url = [\n  "https://a:{TOKEN}@a.test",\n]\nunheard-of = [\n"{TOKEN}",\n]\n'
        f'[[index]]\n  url = "https://b.test"\n  password = "{TOKEN}"\n',
        'extra-index-url = [\n  "https://a.test",\n]\n[[index]]\n  url = "https://b.test"\n',
    ),
}


@pytest.mark.parametrize("name", COPIES)
def test_a_copy_holds_the_registry_and_no_login(repo, name):
    text, copy = COPIES[name]
    at_home(repo, {name: text})
    assert works(repo, "dev", f"cat ~/{name}") == copy
    assert repo.sh("dev", f"echo >> ~/{name}").returncode
    assert repo.sh("plain", f"cat ~/{name}").returncode


def test_reads_opens_the_file_itself(repo):
    repo.write({"seisin.toml": POLICY.replace("profiles", 'reads = ["~/.npmrc"]\nprofiles')})
    at_home(repo, {".npmrc": f"_auth={TOKEN}"})
    assert TOKEN in works(repo, "dev", "cat ~/.npmrc")


def test_a_settings_file_may_be_a_link_into_dotfiles(repo):
    at_home(repo, {"dotfiles/npmrc": f"registry={URL}\n_auth={TOKEN}"})
    (repo.home / ".npmrc").symlink_to("dotfiles/npmrc")
    assert works(repo, "dev", "cat ~/.npmrc") == f"registry={URL}\n"
