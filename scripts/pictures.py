"""Make docs/images/watch.png and report.png from real runs in a throw-away shop.

Run it with the project's Python, on a machine that has Chromium. As root, eBPF does the tracing.
"""

import asyncio
import re
import shutil
import subprocess
import sys
import time
from pathlib import Path

from seisin_linux.cli.watch.app import Watch
from seisin_linux.trials.workspace import SEISIN, lay_out, scratch_folder

IMAGES = Path(__file__).resolve().parent.parent / "docs/images"
POLICY = """\
keys.dir = ".secrets"
roles.frontend.writes = ["src/web/**", "package.json"]
roles.backend.writes = ["src/api/**", "db/**"]
roles.docs.writes = ["docs/**"]
"""
FILES = (
    *("src/web/cart.js", "src/api/prices.js", "src/api/openapi.yaml", "db/schema.sql"),
    *("docs/index.md", "package.json", "CHANGELOG.md", ".secrets/payments.key"),
)
TASKS = (
    (
        "docs",
        "update-guide",
        "echo x >> CHANGELOG.md; echo x >> src/api/openapi.yaml; "
        "seisin-linux handoff src/api/openapi.yaml --reason 'GET /cart is missing'",
    ),
    (
        "backend",
        "add-discounts",
        "echo x >> db/schema.sql; echo x >> package.json; "
        "cat .secrets/payments.key; echo x >> CHANGELOG.md; sleep 4; rm src/web/cart.js",
    ),
    ("docs", "release-notes", "echo x >> docs/index.md; tee -a CHANGELOG.md </dev/null; exit 0"),
    (
        "frontend",
        "fix-cart-total",
        "echo x >> src/api/prices.js; sleep 4; chmod u+w src/api/prices.js; "
        "echo x >> seisin.toml; sleep 4; cp src/web/cart.js src/api/prices.js; "
        "seisin-linux handoff src/api/prices.js --reason 'cents are divided by 10'; "
        "echo ready; read -r line; exit 0",
    ),
)


def play(root: Path) -> subprocess.Popen[bytes]:
    """Run the tasks. The last is still alive on return, and ends when its input closes."""
    files = dict.fromkeys(FILES, b"\n") | {"seisin.toml": POLICY.encode()}
    lay_out(root, files | {f"tasks/{name}.sh": script.encode() for _, name, script in TASKS})
    env = {"PATH": "/usr/bin:/bin", "HOME": str(root.parent / "home")}
    for role, name, _ in TASKS:
        command = [*SEISIN, "run", role, "--run-id", name, "--", "sh", f"tasks/{name}.sh"]
        run = subprocess.Popen(
            command, cwd=root, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )
        if b"ready\n" not in (run.stdout or ()):
            run.communicate()
        time.sleep(4)
    return run


async def watch_as_svg(root: Path) -> str:
    app = Watch(str(root / "seisin.toml"), str(root / ".seisin"))
    async with app.run_test(size=(118, 35)) as pilot, asyncio.timeout(60):
        while len(app.handoffs.shown) < 2:
            await pilot.pause(0.2)
        await pilot.press("ctrl+end")
        await pilot.pause(1)
        return app.export_screenshot()


def photograph(page: Path, width: int, height: int, name: str) -> None:
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    if not browser:
        sys.exit("this needs Chromium")
    if str(page.parent) in page.read_text() or sys.prefix in page.read_text():
        sys.exit(f"{name} would show a path of this machine")
    flags = ["--headless", "--no-sandbox", "--hide-scrollbars", "--force-device-scale-factor=1.5"]
    flags += [f"--user-data-dir={page.parent}/browser", f"--window-size={width},{height}"]
    flags += ["--default-background-color=00000000", f"--screenshot={IMAGES / name}"]
    offline = ["unshare", "--net", "--map-root-user"]
    subprocess.run([*offline, browser, *flags, page.as_uri()], check=True, capture_output=True)


def main() -> None:
    IMAGES.mkdir(exist_ok=True)
    with scratch_folder() as base:
        root = base / "shop"
        run = play(root)
        try:
            svg = asyncio.run(watch_as_svg(root))
        finally:
            run.communicate()
        svg = re.sub(r"@font-face\s*{.*?}", "", svg, flags=re.S)
        svg = svg.replace("Fira Code", "DejaVu Sans Mono")
        (base / "watch.html").write_text(f'<meta charset="utf-8"><body style="margin:0">{svg}')
        width, height = map(float, re.findall(r'viewBox="0 0 (\S+) (\S+)"', svg)[0])
        photograph(base / "watch.html", 1100, round(1100 * height / width), "watch.png")
        export = [*SEISIN, "export", "--format", "html", "-o", str(base / "report.html")]
        subprocess.run(export, cwd=root, check=True)
        photograph(base / "report.html", 1280, 1165, "report.png")


if __name__ == "__main__":
    main()
