"""No profile opens what a person's own tools would later run or obey without being asked."""

import json

import pytest

from seisin_linux.base.errors import Refusal
from seisin_linux.policy.rules.profiles import find_profile, toolchain_profiles
from tests.profiles.days import project_of, works
from tests.profiles.test_days import policy_for

TRUSTED = """
    .npmrc .npm/_npx/a/node_modules/.bin/server .yarnrc .yarnrc.yml .yarn/bin/a .bun/bin/bun
    .bun/install/global/package.json .bunfig.toml .local/share/pnpm/pnpm .local/share/pnpm/bin/a
    .local/share/pnpm/global/a .config/pnpm/rc .cache/node/corepack/v1/pnpm/1/bin/pnpm.js
    .local/bin/a .local/share/uv/tools/a .local/share/uv/python/a .config/uv/uv.toml
    .config/pip/pip.conf .cache/pypoetry/virtualenvs/a .cache/virtualenv/a .cache/pre-commit/db.db
    .cache/prek/hooks/a .cargo/bin/a .cargo/config.toml .cargo/env .rustup/toolchains/a go/bin/a
    .config/go/env .m2/settings.xml .m2/extensions.xml .m2/wrapper/dists/a .mavenrc
    .gradle/init.d/a.gradle .gradle/init.gradle .gradle/gradle.properties .gradle/daemon/a
    .gradle/wrapper/dists/a .cache/ms-playwright/chromium-1/chrome .gnupg/gpg.conf .ssh/config
""".split()  # noqa: SIM905
SHARED = [".npm/_cacache/a", ".cache/uv/a", ".cargo/registry/a", ".m2/repository/a", "go/pkg/mod/a"]


def test_a_role_with_every_profile_writes_only_download_caches(make_repo):
    policy = f"[roles.dev]\nprofiles = {json.dumps(list(toolchain_profiles()))}\n"
    repo = make_repo(policy, {}, user="user")
    repo.write({str(repo.home / name): "" for name in (*TRUSTED, *SHARED)})
    script = f"cd; for f in {' '.join(TRUSTED + SHARED)}; do echo > $f && echo $f; done"
    try:
        assert repo.sh("dev", script).stdout.split() == SHARED
    finally:
        repo.call("gpgconf", "--kill", "all")


def test_npx_installs_for_the_role_alone_from_the_shared_cache(checkout):
    project = project_of("npm", False)
    repo = checkout(project, policy_for(project))
    assert repo.call("npm", "cache", "add", "farewell").returncode == 0
    assert works(repo, "dev", "npx --offline --yes farewell") == "goodbye\n"
    assert not (repo.home / ".npm/_npx").exists()


def test_borrowed_files_are_read_and_not_written(make_repo):
    repo = make_repo('[roles.dev]\nprofiles = ["gradle"]\n', {}, user="user")
    settings = repo.home / ".gradle/gradle.properties"
    repo.write({str(settings): "mine"})
    own = "$GRADLE_USER_HOME/gradle.properties"
    done = repo.sh("dev", f"cat {own}; echo planted > {own}")
    assert done.returncode and done.stdout == settings.read_text() == "mine"
    settings.unlink()
    assert repo.sh("dev", f"echo own > {own}").returncode == 0
    assert not settings.exists()


def test_a_link_in_the_roles_home_does_not_lead_the_supervisor_out_of_it(make_repo):
    repo = make_repo('[roles.dev]\nprofiles = ["gradle"]\n', {"src/": ""}, user="user")
    assert repo.sh("dev", f"ln -s {repo.root}/src $GRADLE_USER_HOME").returncode == 0
    names = ("gradle.properties", "wrapper/dists/a/b/c.ok")
    repo.write({str(repo.home / ".gradle" / name): "" for name in names})
    assert repo.sh("dev", "true").returncode == 0
    assert not list((repo.root / "src").iterdir())


@pytest.mark.parametrize(
    "text",
    [
        'settings = ["~/.toolrc"]',
        'settings = { "/etc/shadow" = [] }',
        'settings = { "~/.toolrc" = "registry" }',
        'borrows = { ".tool" = "~/.tool" }',
        'borrows = { "../other" = { from = "~/.tool", names = ["a"] } }',
        'borrows = { ".tool" = { from = "~/.tool", names = ["../../a"] } }',
        'borrows = { ".tool" = { from = 1, names = ["a"] } }',
        'prepare = ["rm"]',
    ],
)
def test_a_profile_that_cannot_mean_anything_is_refused(tmp_path, text):
    (tmp_path / ".seisin-profiles").mkdir()
    (tmp_path / ".seisin-profiles/tool.toml").write_text(f"\n{text}\n")
    with pytest.raises(Refusal) as refused:
        find_profile("tool", str(tmp_path), str(tmp_path))
    assert refused.value.line == 2
