import json

from tests.profiles.projects import PORT, Project, serving
from tests.profiles.registry import URL

TOKEN = "made-up-token"
NPMRC = f"""\
registry={URL}/npm/
//elsewhere.test/:_authToken={TOKEN}
cafile=${{NODE_EXTRA_CA_CERTS}}
fetch-retries=0
audit=false
"""
YARNRC = f'npmRegistryServer: "{URL}/npm"\n'
BUILD = """\
import fs from 'node:fs';

fs.rmSync('dist', { recursive: true, force: true });
fs.cpSync('src', 'dist', { recursive: true });
"""
TEST = """\
import assert from 'node:assert';
import { word } from './dist/index.js';

assert.equal(word, 'hello');
"""
SERVE = f"""\
import http from 'node:http';
import {{ word }} from './dist/index.js';

http.createServer((_, reply) => reply.end(word)).listen({PORT}, '127.0.0.1');
"""
OWN_WORD = "import greeting from 'greeting'\nexport   const word = greeting\n"
IGNORED = "node_modules\ndist\n.turbo\n.pnp.*\n.yarn\n"

# How each tool runs a script in all packages, runs one in `app`, and adds a dependency to `app`.
IN_WORKSPACE = {
    "npm": ("npm run -w lib -w app", "npm run -w app", "npm install -w app"),
    "pnpm": ("turbo run", "pnpm --filter app run", "pnpm --filter app add"),
    "pnpm10": ("pnpm -r run", "pnpm --filter app run", "pnpm --filter app add"),
    "yarn": ("yarn workspaces run", "yarn workspace app run", "yarn workspace app add"),
    "yarn4": (
        "yarn workspaces foreach -At run",
        "yarn workspace app run",
        "yarn workspace app add",
    ),
    "bun": ("bun run --filter '*'", "bun run --cwd packages/app", "bun add --cwd packages/app"),
}
LOCKS = {
    "npm": "package-lock.json",
    "pnpm": "pnpm-lock.yaml",
    "yarn": "yarn.lock",
    "bun": "bun.lock",
}


def _saved(manifest):
    """As Yarn would save it, or its install rewrites every package's manifest."""
    return json.dumps(manifest, indent=2) + "\n"


def _package(folder, name, dependencies, index, runtime):
    scripts = {step: f"{runtime} {step}.js" for step in ("build", "test", "serve")}
    manifest = {"name": name, "version": "1.0.0", "type": "module", "main": "dist/index.js"}
    manifest |= {"scripts": scripts | {"greet": "greeting"}, "dependencies": dependencies}
    files = {"package.json": _saved(manifest), "src/index.js": index}
    files |= {"build.js": BUILD, "test.js": TEST, "serve.js": SERVE}
    return {f"{folder}{path}": text for path, text in files.items()}


def project(tool, workspace):
    command = tool.rstrip("0123456789")
    runtime = "bun" if tool == "bun" else "node"
    needs = {"greeting": "1.0.0"}
    files = {".gitignore": IGNORED}
    if tool == "yarn4":
        files["yarn.lock"] = ""
    if workspace:
        in_all, in_app, add = IN_WORKSPACE[tool]
        root = {"name": "shop", "private": True, "scripts": {"test": f"{in_all} test"}}
        if command == "pnpm":
            files["pnpm-workspace.yaml"] = "packages:\n  - packages/*\npmOnFail: ignore\n"
        else:
            root["workspaces"] = ["packages/lib", "packages/app"]
        if tool == "pnpm":
            root["packageManager"] = "pnpm@12.30.1"
            tasks = {"build": {"dependsOn": ["^build"], "outputs": ["dist/**"]}}
            files["turbo.json"] = json.dumps({"tasks": tasks | {"test": {"dependsOn": ["build"]}}})
        link = {"lib": "1.0.0" if tool in ("npm", "yarn") else "workspace:*"}
        files["package.json"] = _saved(root)
        files |= _package("packages/lib/", "lib", needs, OWN_WORD, runtime)
        files |= _package(
            "packages/app/", "app", needs | link, "export   { word } from 'lib'\n", runtime
        )
    else:
        in_all = in_app = f"{command} run"
        add = f"{command} add"
        files |= _package("", "app", needs, OWN_WORD, runtime)
    source = f"{'packages/app/' * workspace}src/index.js"
    return Project(
        profiles=("bun",) if tool == "bun" else ("node",),
        files=files,
        home={".yarnrc.yml": YARNRC} if tool == "yarn4" else {".npmrc": NPMRC},
        steps={
            "install": f"{command} install && {in_app} greet | grep hello",
            "build": f"{in_all} build",
            "test": f"{in_all} test",
            "format": f"prettier --write {source}",
            "serve": serving(f"{in_app} serve"),
            "add": f"{add} farewell",
        },
        app="packages/app" * workspace,
        source=source,
        sibling="packages/lib/src/index.js" * workspace,
        manifests=("package.json", LOCKS[command]),
        path=(tool,) if tool != command else (),
    )
