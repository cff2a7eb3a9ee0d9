"""The repository of docs/first-day.md: npm workspaces, in which `web` builds on `api`."""

import json

BUILD = """\
const fs = require('fs');
fs.mkdirSync('dist', { recursive: true });
fs.copyFileSync('src/index.js', 'dist/index.js');
"""


def _package(name, source, **more):
    scripts = {"build": "node ../../build.js", "test": "node dist/index.js"}
    manifest = {"name": name, "version": "1.0.0", "main": "dist/index.js", "scripts": scripts}
    return {
        f"packages/{name}/package.json": json.dumps(manifest | more),
        f"packages/{name}/src/index.js": source,
    }


FILES = {
    "package.json": json.dumps({"name": "shop", "private": True, "workspaces": ["packages/*"]}),
    ".gitignore": "node_modules\ndist\n.env\n",
    ".npmrc": "offline=true\naudit=false\nfund=false\n",
    "build.js": BUILD,
    **_package("api", "exports.cents = 10;\n"),
    **_package("web", "console.log(require('api').cents);\n", dependencies={"api": "*"}),
}


def open_monorepo(make_repo):
    repo = make_repo("", FILES)  # the docs' test removes the policy before `init`
    (repo.home / ".gitconfig").write_text("[user]\nname = test\nemail = test@example.invalid\n")
    repo.commit_all()
    return repo
