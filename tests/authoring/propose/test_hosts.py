"""Hosts come from the user's real tools and files. No test here opens a connection."""

import subprocess
from urllib.parse import urlsplit

import pytest

from tests.authoring.propose.support import Proposed, empty, git, write

SECRET = "s3cr3t"
URL = f"https://ann:{SECRET}@mirror.test/{SECRET}/simple?key={SECRET}"
POETRY = "[tool.poetry]\n[[tool.poetry.source]]\nname = 'a'\nurl = '{}'"
MIRROR = "<settings><mirror><mirrorOf>*</mirrorOf><url>{}</url></mirror></settings>"


def says(*command):
    return subprocess.check_output(command, text=True).strip()


@pytest.mark.parametrize(
    ("programs", "project", "settings", "text"),
    [
        ("npm node", "package.json", ".npmrc", "registry=https://mirror.test/\n_authToken=s3cr3t"),
        ("", "package.json", ".npmrc", f"@acme:registry = {URL}"),
        ("", "package.json yarn.lock", ".yarnrc.yml", f"npmRegistryServer: '{URL}'"),
        ("", "package.json bun.lock", ".bunfig.toml", f"[install]\nregistry = {{url = '{URL}'}}"),
        ("python3", "setup.py", ".config/pip/pip.conf", f"[global]\nindex-url = {URL}"),
        ("uv", "pyproject.toml uv.lock", ".config/uv/uv.toml", f"index-url = '{URL}'"),
        ("", "Cargo.toml", ".cargo/config.toml", f"[source.a]\nregistry = 'sparse+{URL}'"),
        ("go", "go.mod", ".config/go/env", f"GOPROXY={URL},direct\nGOSUMDB=off\n"),
        ("mvn", "pom.xml", ".m2/settings.xml", MIRROR.format(URL)),
        ("", "build.gradle", ".gradle/init.gradle", f"maven {{ url = uri('{URL}') }}"),
    ],
)
def test_a_mirror_replaces_the_default_and_its_credential_is_not_copied(
    tmp_path, user, programs, project, settings, text
):
    user.installs(*programs.split())
    write(user.home, {settings: text})
    found = Proposed(tmp_path, empty(project))
    assert found.hosts == ["mirror.test"]
    assert SECRET not in repr(found.proposal) and "ann" not in found.text.split()


def test_the_defaults_are_those_that_the_tools_report(tmp_path, user):
    user.installs("npm", "node", "go")
    urls = [says("npm", "config", "get", "registry"), says("go", "env", "GOPROXY").split(",")[0]]
    expected = [*(urlsplit(url).hostname for url in urls), says("go", "env", "GOSUMDB")]
    assert Proposed(tmp_path, empty("package.json go.mod")).hosts == expected


@pytest.mark.parametrize("project", ["setup.py", "pyproject.toml uv.lock"])
def test_pythons_default_index_brings_the_host_of_its_files(tmp_path, user, project):
    user.installs("python3", "uv")
    index, files = Proposed(tmp_path, empty(project)).hosts
    assert f"https://{index}/" in says("uv", "pip", "install", "--help") and files != index


def test_mavens_default_is_read_from_its_installation(tmp_path, user):
    user.installs("mvn")
    found = Proposed(tmp_path, {"pom.xml": "<project/>"})
    assert found.policy.roles["dev"].local_ports == ()  # its blocked mirror is no server
    (host,) = found.proposal.hosts
    assert host.why == "Maven's default repository"


def test_cargos_hosts_are_those_that_it_has_used_and_none_is_said_aloud(tmp_path, user):
    assert "run `cargo fetch` once" in Proposed(tmp_path, empty("Cargo.toml")).proposal.notes[0]
    index = ".cargo/registry/index/index.test-1949cf8c6b5b557f/config.json"
    write(user.home, {index: '{"dl": "https://crates.test/crates", "api": "https://publish.test"}'})
    assert Proposed(tmp_path, {}).hosts == ["index.test", "crates.test"]


@pytest.mark.parametrize(
    ("project", "name", "text"),
    [
        ("package.json", "package-lock.json", '"resolved": "{}",\n"url": "https://funding.test"'),
        ("package.json", "yarn.lock", '# https://advice.test\n  resolved "{}"'),
        ("package.json", "pnpm-lock.yaml", "tarball: {}\ndeprecated: see https://advice.test"),
        ("package.json", "bun.lock", '"a": ["a@1", "{}", "sha512"]'),
        ("Cargo.toml", "Cargo.lock", 'source = "git+{}"\nsource = "registry+https://name.test"'),
        ("", "pyproject.toml", POETRY),
        ("", "build.gradle.kts", 'repositories {{ maven("{}") }}\nurl = "https://home.test"'),
        ("build.gradle", "gradle/wrapper/gradle-wrapper.properties", "distributionUrl={}"),
    ],
)
def test_a_repositorys_files_give_only_the_hosts_that_are_downloaded_from(
    tmp_path, project, name, text
):
    found = Proposed(tmp_path, empty(project) | {name: text.format(URL)})
    assert found.hosts == ["mirror.test"] and SECRET not in repr(found.proposal)


@pytest.mark.parametrize(
    ("url", "hosts"),
    [
        ("git@forge.test:acme/shop.git", ["forge.test:22"]),
        ("ssh://git@Forge.test:2222/shop", ["forge.test:2222"]),
        (f"https://{SECRET}@forge.test:443/shop", ["forge.test"]),
        (f"https://{SECRET}:a/b@forge.test/shop", []),
        ("../shop.git", []),
        ("file:///srv/shop.git", []),
    ],
)
def test_git_remotes_give_their_hosts(tmp_path, url, hosts):
    git(tmp_path, "init", "-q")
    git(tmp_path, "remote", "add", "origin", url)
    assert Proposed(tmp_path, empty("a.c")).hosts == hosts


def test_a_mirror_on_this_machine_is_a_port_and_its_variable_is_passed(tmp_path, monkeypatch):
    monkeypatch.setenv("YARN_REGISTRY", "http://localhost:4873")
    monkeypatch.setenv("YARN_NPM_REGISTRY_SERVER", URL)
    found = Proposed(tmp_path, empty("package.json yarn.lock"))
    role = found.policy.roles["dev"]
    assert [port.text for port in role.local_ports] == ["4873"] and found.hosts == ["mirror.test"]
    assert "YARN_NPM_REGISTRY_SERVER" not in role.env and SECRET not in repr(found.proposal)
    assert "YARN_REGISTRY" in role.env


def test_a_lock_file_cannot_lift_the_address_guard(tmp_path):
    files = {"package.json": "", "package-lock.json": '"resolved": "http://224.0.0.1/a"'}
    found = Proposed(tmp_path, files)
    assert found.hosts == [] and "was not put in `network`" in found.proposal.notes[0]


def test_a_broken_settings_file_is_named_without_its_content(tmp_path, user):
    write(user.home, {".yarnrc.yml": f"npmAuthToken: {SECRET}: ["})
    found = Proposed(tmp_path, empty("package.json yarn.lock"))
    assert "~/.yarnrc.yml:1" in found.proposal.notes[0] and SECRET not in repr(found.proposal)


def test_no_program_in_the_repository_is_run(tmp_path, user, monkeypatch):
    files = empty("setup.py") | {".venv/bin/pip": f"#!/bin/sh\n: > {tmp_path}/ran\n"}
    write(tmp_path, files)
    (tmp_path / ".venv/bin/pip").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/.venv/bin:{user.bin}")
    Proposed(tmp_path, {})
    assert not (tmp_path / "ran").exists()
    says("pip")
    assert (tmp_path / "ran").exists()
