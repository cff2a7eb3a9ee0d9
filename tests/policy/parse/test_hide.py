"""What `runtime.hide`, and the `keys` that name its files, refuse."""

import pytest

from seisin_linux.base.errors import Refusal
from seisin_linux.policy.parse.load import parse_policy

POLICY = '[runtime]\nhide = ["**/.env", "certs"]\n[roles.api]\nkeys = ["api/.env", "certs/a"]\n'


def test_keys_name_hidden_files_without_a_key_folder():
    policy = parse_policy(POLICY, "/repo/seisin.toml")
    assert [pattern.text for pattern in policy.hide] == ["**/.env", "certs"]
    assert [key.text for key in policy.roles["api"].keys] == ["api/.env", "certs/a"]


@pytest.mark.parametrize(
    ("old", "new", "cause", "line"),
    [
        ("**/.env", "**/*", "would hide every file", 2),
        ("**/.env", ".", "would hide every file", 2),
        ("**/.env", "~/.netrc", "outside the repository", 2),
        ("**/.env", "!**/.env.example", "is an exception", 2),
        ("**/.env", "**/*.{pem,key}", "would hide nothing", 2),
        ("api/.env", "api/app.js", "is not a file that runtime.hide hides", 4),
        ("api/.env", "*/.env", "is not a file that runtime.hide hides", 4),
        ("api/.env", "../other/.env", "is not a file that runtime.hide hides", 4),
    ],
)
def test_what_cannot_be_meant_is_refused(old, new, cause, line):
    with pytest.raises(Refusal) as refused:
        parse_policy(POLICY.replace(old, new), "/repo/seisin.toml")
    assert cause in refused.value.cause and refused.value.line == line
