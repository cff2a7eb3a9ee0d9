"""`scan`, and the `hide` that `init` proposes. Every secret here is made up."""

import json
import tomllib

import pytest

from seisin_linux.authoring.scan.shapes import shapes_in

TOKEN = "ghp_" + "a1B2" * 9
PASSWORD = "correct-horse-battery"
KEY = f"-----BEGIN RSA {'PRIVATE'} KEY-----\n{'MIIEow' * 10}\n-----END RSA PRIVATE KEY-----\n"
POLICY = """\
[keys]
dir = ".secrets"

[runtime]
hide = []

[roles.web]
writes = ["web/**"]

[roles.api]
writes = ["api/**"]
keys = ["token"]
"""


def scanned(repo):
    done = repo.cli("scan", "--json")
    return done.returncode, json.loads(done.stdout)


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.js", f"\n\nconst t = '{TOKEN}'", [(3, "GitHub Token", True)]),
        ("a.js", "x\n" * 1020 + TOKEN, [(1021, "GitHub Token", True)]),  # across two windows
        ("a.txt", "AKIA" + "Q7" * 8, [(1, "AWS Access Key", True)]),
        ("a.txt", "sk-ant-api03-" + "x1" * 40, [(1, "Anthropic API Key", True)]),
        ("a.pem", KEY, [(1, "Private Key", True)]),
        ("a.py", f"HEAD = {KEY.splitlines()[0]!r}", [(1, "Private Key", False)]),
        ("a.py", f'password = "{PASSWORD}"', [(1, "Secret Keyword", False)]),
        (".env", f"PORT=1\nexport API_TOKEN={PASSWORD}", [(2, "Secret Keyword", False)]),
        (".env", "DB=postgres://u:abc123@db/x", [(1, "Basic Auth Credentials", False)]),
        (".env", "API_KEY=${FROM_ELSEWHERE}\nDB=postgres://u:$PASS@db/x", []),
        (".env", "KEYCLOAK_URL=http://db\nUSE_TOKEN=false\nAPI_KEY= # fill-this-in", []),
        (".envrc", 'A=1\rexport DB_PWD="two words"\r', [(2, "Secret Keyword", False)]),
        (".env", "CACHE=redis://:abc123@db", [(1, "Basic Auth Credentials", False)]),
        ("credentials", f"aws_secret_access_key = {'a1B2' * 10}", [(1, "AWS Secret Key", True)]),
        ("a.md", "AKIA" + "IOSFODNN7EXAMPLE", [(1, "AWS Access Key", False)]),
        (".netrc", f"machine a login b password {PASSWORD}", [(1, "netrc Password", True)]),
        ("_netrc", f"machine a\r\n password\r\n {PASSWORD}\r\n", [(3, "netrc Password", True)]),
        (".netrc", "# password here\nmachine a login password password ${SECRET}", []),
        ("a.md", "ghp_" + "x" * 36, [(1, "GitHub Token", False)]),
        ("a.css", f"url(data:font/woff;base64,b3AKIA{'Q7' * 9}AIza{'b3Bl' * 20})", []),
        ("a.json", f'"first\\nAKIA{"Q7" * 8}"', [(1, "AWS Access Key", True)]),
        ("a.js", ("password" * 60 + "\n") * 100, []),
    ],
    ids=lambda value: str(value)[:12],
)
def test_shapes(name, text, expected):
    assert shapes_in(text, name) == expected


def test_each_secret_is_listed_unprinted_and_its_line_of_policy_hides_it(make_repo):
    odd = "web/a\n*\udcff.txt"
    files = {
        ".gitignore": ".env\n",
        ".env": f"\ufeffA=1\r\nT={TOKEN}\r\n",
        "api/tls.pem": KEY.encode("utf-16"),
        odd: TOKEN,
    }
    repo = make_repo(POLICY, files)
    repo.commit_all()
    done = repo.cli("scan")
    assert done.returncode == 1
    assert (
        '.env:2: GitHub Token (certain)\n  read by web, api; under [runtime]: hide = [".env"]'
        in (done.stdout)
    )
    status, found = scanned(repo)
    assert "a1B2" not in done.stdout + done.stderr + json.dumps(found)
    assert status == 1 and [each["tracked"] for each in found["secrets"]] == [False, True, True]
    reading = "cat .env api/tls.pem web/*.txt"
    assert TOKEN in repo.sh("web", reading).stdout

    repo.write({"seisin.toml": POLICY.replace("hide = []", 'hide = ["**/*.key"]')})
    assert repo.cli("scan").stdout.endswith('\nhide = ["**/*.key", ".env"]\n')

    patterns = json.dumps([each["hide"] for each in found["secrets"]])
    repo.write({"seisin.toml": POLICY.replace("hide = []", f"hide = {patterns}")})
    status, found = scanned(repo)
    assert (status, found["secrets"]) == (0, [])
    assert repo.sh("web", reading).stdout == ""


def test_what_is_skipped(make_repo):
    files = dict.fromkeys(
        (".secrets/token", "web/node_modules/a/t", "web/dist/t", "web/fixtures/t"), TOKEN
    )
    files |= {"web/blob": b"\0" + TOKEN.encode(), "web/large": TOKEN + " " * 512 * 1024}
    files["api/db.py"] = f'password = "{PASSWORD}"'
    repo = make_repo(POLICY + '[scan]\nignore = ["**/fixtures/**"]\n', files)
    status, found = scanned(repo)
    assert [(each["path"], each["certain"]) for each in found["secrets"]] == [("api/db.py", False)]
    assert (status, found["too_large"]) == (0, ["web/large"])

    repo.write({"seisin.toml": POLICY})
    assert scanned(repo)[0] == 1


def test_a_fault_in_the_table_stops_scan_and_no_run(make_repo):
    repo = make_repo(POLICY + "[scan]\nignroe = []\n", {})
    done = repo.cli("scan")
    assert done.returncode == 2 and "seisin.toml:14" in done.stderr and "ignore" in done.stderr
    assert repo.sh("web", "true").returncode == 0


def test_init_hides_the_secrets_it_finds_and_nothing_that_git_tracks(make_repo):
    repo = make_repo(
        None,
        {
            ".gitignore": ".env*\n!.env.example\nlocal/\n",
            ".env.example": f"API_KEY={PASSWORD}\n",
            "web/app.js": "",
            "web/.env": f"API_KEY={PASSWORD}\n",
            "web/.env.local": "PORT=3000\n",
            "api/app.py": "",
            "api/fixture.pem": KEY,
            "local/deploy.pem": KEY,
            "local/deploy.key": KEY,
        },
    )
    repo.commit_all()
    done = repo.cli("init")
    hide = tomllib.loads(repo.read("seisin.toml"))["runtime"]["hide"]
    assert sorted(hide) == ["**/*.key", "**/.env", "local/deploy.pem"]
    assert PASSWORD not in done.stdout
    assert repo.sh("web", "cat web/.env local/* web/.env.local").stdout == "PORT=3000\n"


def test_init_spares_a_virtual_environment_and_looks_past_a_folder_of_data(make_repo):
    files = {".gitignore": ".env\ndata\nlocal\n", "web/app.js": "", "api/app.py": ""}
    files |= {"web/.env": f"API_KEY={PASSWORD}\n", "api/.env/pyvenv.cfg": ""}
    files |= {f"data/deep/{n}.txt": b"\0" * 32_000 for n in range(140)}
    files |= {"local/account.json": KEY, "local/deep/er/a.key": KEY, "local/deep/er/late": KEY}
    repo = make_repo(None, files)
    repo.commit_all()
    repo.cli("init")
    hide = tomllib.loads(repo.read("seisin.toml"))["runtime"]["hide"]
    assert sorted(hide) == ["**/*.key", "local/account.json", "web/.env"]
