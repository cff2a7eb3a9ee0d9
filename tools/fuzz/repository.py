"""A repository's own files: what `init` and `scan` read, and the policy's rarer keys."""

from functools import partial

from seisin_linux.authoring.propose.policy import propose
from seisin_linux.authoring.propose.render import render
from seisin_linux.authoring.propose.repository import asking
from seisin_linux.authoring.scan.shapes import shapes_in
from seisin_linux.base.errors import Refusal
from seisin_linux.base.files import as_text
from seisin_linux.policy.parse.load import parse_policy
from tools.fuzz import files
from tools.fuzz.engine import Target, grouped

_MANIFESTS = {
    "package.json": b'{"workspaces": ["p/*", "!p/{b,c}"], "packageManager": "pnpm@9", '
    b'"scripts": {"test": "jest", "dev": "vite"}, "devDependencies": {"playwright": "1"}}',
    "pnpm-workspace.yaml": b"packages:\n  - 'p/**'\nregistries: {a: 'https://a.test/x'}\n",
    "package-lock.json": b'{"packages": {"a": {"resolved": "https://u:p@a.test:8443/a.tgz"}}}',
    ".npmrc": b"registry=https://a.test/\n@s:registry = 'http://localhost:4873'\n",
    "pyproject.toml": b'[project]\nname = "a"\n[tool.uv.workspace]\nmembers = ["p/*"]\n'
    b'[[tool.uv.index]]\nurl = "https://a.test/simple"\ndefault = true\n',
    "requirements.txt": b"-i https://a.test/simple\na @ git+https://b.test/a # why\n",
    "Cargo.toml": b'[workspace]\nmembers = ["p/a"]\n[dependencies]\nb = { path = "p/b" }\n',
    "go.work": b'go 1.22\nuse (\n\t./p/a // why\n\t"p/b"\n)\n',
    "pom.xml": b"<project><modules><module>p/a</module></modules><repositories><repository>"
    b"<url>https://a.test/m</url></repository></repositories></project>",
    "settings.gradle": b"include ':p:a', 'b' // why\nproject(':b').projectDir = file('p/b')\n"
    b"maven { url 'https://a.test/m' }\n",
    ".gitignore": b"dist/\n/build\n*.log\n!keep.log\np/**/out\n.env\n[ab].o\n",
}


def _manifest(name, folder):
    asking._output = lambda *_, **__: ""  # no program is started, so none is fed changed input
    own = {"go.work": "go.mod", "settings.gradle": "build.gradle"}.get(name)
    own = own or (name if name.endswith((".toml", ".xml", ".txt")) else "package.json")
    for place in (folder, folder / "p/a", folder / "p/b"):
        place.mkdir(parents=True, exist_ok=True)
        (place / own).touch()
        (place / "main.js").touch()

    def parse(data):
        files.saved(folder / name, data)
        proposal = propose(path := f"{folder}/seisin.toml")
        text = render(proposal)
        try:
            parse_policy(text, path)
        except Refusal as refusal:
            raise AssertionError(f"`init` proposed what does not load: {refusal}") from None
        return next((note for note in proposal.notes if "passed over" in note), None)

    return files.refusing(parse)


def _secrets(_):
    def feed(data):
        text = as_text(data, "replace")
        found = [shape for name in (".env", "a.py") for shape in shapes_in(text, name)]
        assert all(1 <= shape.line <= len(data) + 1 for shape in found)
        return None if found else "no secret"

    return feed


_TEAM = b"""\
[keys]
dir = ".secrets"
[notify]
url_file = ".secrets/token.txt"
format = "slack"
[protect]
automation = true
[runtime]
generated = ["**/dist/**"]
hide = ["**/.env", "*.pem"]
scratch = ["~/scratch"]
[roles.a]
writes = ["src/**", { except = "src/api/**" }, "src/api/own"]
commit = "own"
agent = ["claude", "-p"]
accepts = ["b"]
test = ["true"]
memory = "1.5G"
processes = 512
[roles.b]
writes = ["src/api/**"]
handoff = false
"""
_INJECTION = b"""\
[keys]
dir = ".secrets"
[runtime]
model_key = "inject"
[roles.a]
network = ["*.a.test", "b.test:8443"]
keys = ["T=file://.secrets/token.txt"]
key_mode = "inject"
requests = ["GET,POST x.a.test/v1/", "* b.test:8443"]
inject_hosts = { T = ["x.a.test", "b.test:8443"] }
"""
_WORDS = b'* ** ! {a,b} ../ p/ https:// [::1] :0 ${A} &a *a <a> </a> <!-- "" /* ~'.split()

REPOSITORY = grouped(
    {
        "policy": files.POLICY._replace(seeds=[_TEAM, _INJECTION]),
        "manifests": grouped(
            {
                name: Target(partial(_manifest, name), [seed], _WORDS)
                for name, seed in _MANIFESTS.items()
            }
        ),
        "secrets": Target(
            _secrets,
            [
                b"export DB_PASSWORD='a made-up word' # why\nurl = 'redis://:made-up@a.test'\n",
                b"-----BEGIN ENCRYPTED PRIVATE KEY-----\n%b\nhf_%b\n" % (b"Ab1" * 16, b"a" * 34),
            ],
            b"password secret_key = := :// @ eyJ AKIA sk- xoxb- ${A}".split(),
        ),
    }
)
