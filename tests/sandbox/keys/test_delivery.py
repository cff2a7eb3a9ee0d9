import json
import os

import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st

from seisin_linux.base.errors import Refusal
from seisin_linux.policy.parse.load import load_policy
from seisin_linux.sandbox.keys import key_files, providers
from seisin_linux.sandbox.keys.delivery import deliver
from tests.support import wait_for

VALUE = "tok-4f9a2c77e1"
POLICY = """\
[keys]
dir = ".secrets"
[keys.providers.vault]
command = {command}
[roles.web]
writes = ["web/**"]
keys = {keys}
{more}
"""


@pytest.fixture
def ask(shop, monkeypatch):
    monkeypatch.setenv("HOME", str(shop.home))

    def ask(*keys, files=None, script="", command=("./get", "{ref}"), more="", path=os.defpath):
        text = POLICY.format(command=json.dumps(command), keys=json.dumps(keys), more=more)
        shop.write({"seisin.toml": text, "get": f"#!/bin/sh\n{script}\n", **(files or {})})
        (shop.root / "get").chmod(0o755)
        policy = load_policy(str(shop.root / "seisin.toml"))
        return deliver(policy, policy.roles["web"], str(shop.base), {"PATH": path})

    return ask


def refusal(ask, *keys, **options):
    with pytest.raises(Refusal) as caught:
        ask(*keys, **options)
    assert caught.value.line == 7
    assert VALUE not in str(caught.value)
    return str(caught.value)


@pytest.mark.parametrize(
    "content",
    [
        f"A=1\nTOKEN={VALUE}\n",
        f"\ufeffTOKEN={VALUE}\r\nB=2\r\n",
        f'# note\n\nexport TOKEN = "{VALUE}" # ours\n',
        f"TOKEN=old\nsome prose here\nTOKEN='{VALUE}'",
        f"TOKEN={VALUE}\n".encode("utf-16"),
        f'\ufeff\r\n {{"TOKEN": "{VALUE}"}}',
    ],
)
def test_a_field_reads_the_same_however_the_file_was_saved(ask, content):
    assert ask("file://.env#TOKEN", files={".env": content}).env == {"TOKEN": VALUE}


def test_json_fields_nest_and_a_dotted_name_wins(ask):
    files = {"k.json": '{"a": {"b": "inner", "c": {"d": 1.10}}, "a.b": "dotted"}'}
    env = ask("file://k.json#a.b", "file://k.json#a.c.d", files=files).env
    assert env == {"A_B": "dotted", "A_C_D": "1.10"}


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (f"OTHER={VALUE}", "it has no TOKEN"),
        (f'A=1\n\nTOKEN="{VALUE}\n', ".env:3: TOKEN is not found"),
        (f"TOKEN=\u201c{VALUE}\u201d", "typographic"),
        ("TOKEN=\n", "empty"),
        (f'{{"TOKEN": ["{VALUE}"]}}', "neither text"),
        (f'{{\n"TOKEN": "{VALUE}",,}}', ".env:2: this is not JSON"),
        ('{"a":' * 100_000, "too deeply"),
        ("#" * (key_files.MAX_KEY + 1), "limit"),
    ],
    ids=range(8),
)
def test_a_bad_file_is_refused_without_quoting_it(ask, content, words):
    assert words in refusal(ask, "file://.env#TOKEN", files={".env": content})


@given(st.binary(max_size=40) | st.text("A=\"'{}:\\u d8#\n", max_size=30).map(str.encode))
def test_any_file_gives_a_value_or_a_refusal(data):
    assert all(isinstance(secret, bytes) for secret in key_files.secrets_in(data))
    try:
        assert isinstance(key_files.value_of(data, "file", "A"), bytes)
    except Refusal as error:
        assert error.file == "file"


def test_a_run_file_is_private_and_keeps_lines_and_binary_data(ask):
    files = {"id": "line one\r\nline two\r\n", "store": b"\xff\0\n", "short": f" {VALUE}\n"}
    env = ask(*(f"file://{name}" for name in files), files=files, more='key_mode = "run-file"').env
    for name, content in ("ID", b"line one\nline two\n"), ("STORE", b"\xff\0\n"):
        assert env[name] == env[f"{name}_FILE"]
        assert os.stat(env[name]).st_mode & 0o777 == 0o600
        with open(env[name], "rb") as file:
            assert file.read() == content
    assert os.path.getsize(env["SHORT"]) == len(VALUE)


def test_a_value_that_no_variable_can_hold_is_sent_to_run_file(ask):
    assert "run-file" in refusal(ask, "file://store", files={"store": b"\xff\0"})


@pytest.mark.parametrize(
    "keys",
    [["vault://path"], ["SEISIN_ROLE=vault://a"], ["vault://1x"], ["vault://a", "A=vault://b"]],
)
def test_a_name_that_is_taken_or_unusable_is_refused_before_any_provider_runs(ask, shop, keys):
    assert "would arrive as" in refusal(ask, *keys, script="touch ran; echo value")
    assert not (shop.root / "ran").exists()


def test_a_link_is_followed_only_where_no_role_could_have_planted_it(ask, shop):
    shop.write({"../home/real/token": VALUE, "web/": "", ".secrets/": ""})
    for place in ("web/link", ".secrets/link", "link"):
        (shop.root / place).symlink_to(shop.home / "real")
    assert ask("file://link/token").env == ask("file://.secrets/link/token").env == {"TOKEN": VALUE}
    assert "symlink" in refusal(ask, "file://web/link/token")


def test_a_provider_gets_the_reference_as_one_word_with_no_shell(ask):
    delivery = ask("vault://a b;$(id)/my-key", script='echo " $# $1"')
    assert delivery.env == {"MY_KEY": " 1 a b;$(id)/my-key"}
    assert "my-key" not in repr(delivery)


@pytest.mark.parametrize(
    ("script", "words"),
    [
        (f"echo {VALUE}; echo {VALUE} >&2; exit 3", "status 3"),
        (f"echo {VALUE}; kill -9 $$", "signal 9"),
        ("echo", "empty"),
        (f"yes {VALUE}", "limit of 1,048,576 bytes"),
    ],
)
def test_a_failed_provider_is_a_refusal_that_shows_none_of_its_output(ask, script, words):
    assert words in refusal(ask, "vault://a", script=script)


def test_a_provider_that_hangs_is_ended_with_its_children(ask, shop, monkeypatch):
    monkeypatch.setattr(providers, "SECONDS", 2)
    assert "no answer" in refusal(ask, "vault://a", script="sleep 200 & echo $! > pid; wait")

    def ended():
        try:
            return psutil.Process(int(shop.read("pid"))).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_for(ended)


def test_a_provider_may_leave_an_agent_behind(ask, shop):
    assert ask("vault://a", script="sleep 200 & echo $! > pid; echo value").env == {"A": "value"}
    os.kill(int(shop.read("pid")), 9)


def test_programs_in_a_territory_are_not_found_by_a_provider_or_its_script(ask, shop):
    for folder in ("web/bin", "tools"):
        shop.write({f"{folder}/fetch": f"#!/bin/sh\necho {folder}\n"})
        (shop.root / folder / "fetch").chmod(0o755)
    planted = f"web/bin:{shop.root}/web/bin"
    both = f"{planted}:{shop.root}/tools"
    assert ask("vault://a", command=["fetch", "{ref}"], path=both).env == {"A": "tools"}
    assert ask("vault://a", script="fetch", path=both).env == {"A": "tools"}
    assert "not on PATH" in refusal(ask, "vault://a", command=["fetch", "{ref}"], path=planted)


def test_the_secret_parts_of_own_key_files_are_masked_and_the_ordinary_ones_are_not(ask):
    pem = "-----BEGIN KEY-----\nAAAABBBBCCCCDDDDEEEE\n-----END KEY-----\n"
    files = {
        ".secrets/all.env": f"MODE=production\nTOKEN={VALUE}\n",
        ".secrets/id": pem,
        ".secrets/other": "not this role's",
    }
    secrets = ask("all.env", "id", "absent", files=files).secrets
    assert {VALUE.encode(), b"AAAABBBBCCCCDDDDEEEE", pem.strip().encode()} <= set(secrets)
    assert not {b"production", b"-----END KEY-----", b"not this role's"} & set(secrets)


def test_a_first_line_a_list_and_json_escapes_are_masked(ask):
    files = {".secrets/k.json": json.dumps({"tokens": [VALUE], "password": "p\u00e4ss\tword"})}
    secrets = ask("k.json", "vault://a", files=files, script="echo hunter22; echo by: me").secrets
    escaped = {rb"p\u00e4ss\tword", "p\u00e4ss\\tword".encode()}
    assert {b"hunter22", VALUE.encode(), *escaped} <= set(secrets)
    assert b"by: me" not in secrets


def test_a_provider_is_given_no_file_that_a_role_could_replace(ask):
    options = {"command": ["cat", "{ref}"], "files": {"web/key": VALUE, ".secrets/key": VALUE}}
    assert ask("vault://.secrets/key", **options).env == {"KEY": VALUE}
    assert "a role can change" in refusal(ask, "vault://web/key", **options)
