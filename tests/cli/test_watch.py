import asyncio
import os
import pty
import select
import time

import pytest

from seisin_linux.cli.watch.app import Watch
from seisin_linux.cli.watch.widgets import Question
from seisin_linux.teamwork import handoffs
from tests.support import SHOP, wait_for
from tests.teamwork.support import denial, journal, policy_path, queue, state

PRICES = "src/api/prices.js"


class Viewer:
    """A person at the screen: presses keys, and waits for what is really drawn."""

    def __init__(self, pilot):
        self.app, self.press, self.click = pilot.app, pilot.press, pilot.click

    @property
    def screen(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    async def until(self, probe):
        deadline = time.monotonic() + 60
        while not probe():
            assert time.monotonic() < deadline, self.screen
            await asyncio.sleep(0.05)

    async def sees(self, *texts):
        await self.until(lambda: all(text in self.screen for text in texts))

    async def asked(self, key):
        await self.press(key)
        await self.until(lambda: isinstance(self.app.screen, Question) and self.app.focused)

    async def answer(self, key, text=""):
        await self.asked(key)
        self.app.focused.value = text
        await self.press("enter")


@pytest.fixture
def watch(shop):
    def watch(script, size=(130, 36)):
        async def drive():
            app = Watch(policy_path(shop), state(shop))
            app.NOTIFICATION_TIMEOUT = 600
            async with app.run_test(size=size, notifications=True) as pilot:
                await script(Viewer(pilot))

        asyncio.run(drive())

    return watch


def test_denials_gaps_and_runs_appear_as_they_happen(shop, watch):
    async def script(viewer):
        await viewer.sees("0 denials")
        lost = denial(None, "ring", kind="lost", verdict=None, count=7)
        journal(shop, denial(PRICES, "owned", owners=("backend",), count=2), lost)
        await viewer.sees(PRICES, "backend", "2 denials · 7 lost", "Requests (1)", "exit 0")
        journal(shop, tracer="off")
        await viewer.sees("1 run not watched")
        assert len(viewer.app.denials.shown) == 2

    watch(script)


def test_changed_files_appear_with_their_run(shop, watch):
    async def script(viewer):
        await viewer.sees("0 denials")
        assert "Changes" not in viewer.screen
        shop.sh("frontend", "rm src/web/cart.js; echo > 'src/web/[red]a'")
        await viewer.sees("Changes (2)", "removed  src/web/cart.js", "src/web/[red]a")

    watch(script)


def test_keys_grant_and_decline_the_row_that_the_question_shows(shop, watch):
    journal(shop, denial("a.md"), denial("b.md"))

    async def script(viewer):
        await viewer.sees("Requests (2)")
        await viewer.asked("g")
        await viewer.press("escape", "down")
        await viewer.asked("g")
        await viewer.sees("A grant adds to `writes`: b.md")
        journal(shop, denial("early.md", at=1))
        await viewer.until(lambda: len(viewer.app.requests.shown) == 3)
        await viewer.press("o", "k", "enter")
        await viewer.sees("Requests (2)")
        await viewer.answer("d", "no")
        await viewer.sees("Requests (1)")

    watch(script, size=(80, 24))
    found = {r.want.target: (r.status, r.decision and r.decision.reason) for r in queue(shop)}
    assert found == {
        "early.md": ("pending", None),
        "a.md": ("declined", "no"),
        "b.md": ("granted", "ok"),
    }


def test_the_cursor_scrolls_a_long_pane_and_follows_a_click(shop, watch):
    journal(shop, *(denial(f"f{n:02}.md", at=n + 1) for n in range(40)))

    async def script(viewer):
        await viewer.sees("Requests (40)", "write f00.md")
        assert "f20.md" not in viewer.screen
        await viewer.press(*["down"] * 20)
        await viewer.sees("write f20.md", "frontend  f20.md", "frontend  f19.md")
        await viewer.press("pageup", "ctrl+end")
        await viewer.sees("write f39.md", "frontend  f39.md")
        await viewer.press("ctrl+home")
        await viewer.sees("frontend  f00.md")
        await viewer.click("#requests", offset=(5, 4))
        await viewer.sees("write f02.md")

    watch(script)


def test_a_handoff_is_read_and_finished_by_key(shop, watch):
    shop.cli("handoff", PRICES, "--role", "frontend", "--reason", "[bold]divides by 10")

    async def script(viewer):
        await viewer.sees("frontend → backend")
        await viewer.press("tab")
        await viewer.sees('frontend wrote: "[bold]divides by 10"')
        await viewer.answer("f")
        await viewer.sees("Handoffs (0)")

    watch(script)
    assert handoffs.listing(state(shop))[0].status == "done"


def test_a_filter_narrows_every_pane_and_a_wrong_one_is_explained(shop, watch):
    journal(shop, denial("front.md"))
    journal(shop, denial("back.md"), role="backend")

    async def script(viewer):
        await viewer.sees("front.md", "back.md")
        await viewer.answer("slash", "rol:backend")
        await viewer.sees("did you mean `role`")
        viewer.app.focused.value = "role:backend *.md"
        await viewer.press("enter")
        await viewer.sees("Requests (1)", "Runs (1)", "back.md")
        assert "front" not in viewer.screen

    watch(script)


def test_hostile_names_stay_text(shop, watch):
    names = {
        "[/]a[link=x][@click=app.quit]b": "[/]a[link=x][@click=app.quit]b",
        "\x1b]0;x\x07\n\u202e": r"\x1b]0;x\x07\n\u202e",
        "=<script>'\"\udcff": "=<script>'\"\\xff",
    }
    journal(shop, *(denial(name, at=at) for at, name in enumerate(names, 1)))

    async def script(viewer):
        await viewer.sees(*names.values(), "Requests (3)")  # those are drawn after the denials
        assert viewer.screen.replace("\n", "").isprintable()
        await viewer.answer("g")
        await viewer.sees("Requests (2)", "frontend gets")
        await viewer.until(lambda: viewer.screen.count("[/]a[link=x]") == 2)  # row and notice

    watch(script)


def test_a_broken_policy_is_shown_and_the_view_recovers(shop, watch):
    shop.write({"seisin.toml": "[roles.frontend]\nwrite = []\n"})
    journal(shop, denial("a.md"))

    async def script(viewer):
        await viewer.sees("seisin.toml:2", "a.md")
        shop.write({"seisin.toml": SHOP})
        await viewer.until(lambda: "Requests (1)" in viewer.screen and ":2: " not in viewer.screen)

    watch(script)


def test_the_command_draws_in_a_terminal_and_refuses_a_pipe(shop):
    journal(shop, denial("seen.md"))
    piped = shop.cli("watch")
    assert piped.returncode == 2 and "tail -f" in piped.stderr
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    process = shop.start("watch", "--role", "frontend", env={"TERM": "xterm"}, **streams)
    drawn = bytearray()

    def read():
        while select.select([ours], [], [], 0)[0]:
            drawn.extend(os.read(ours, 65536))
        return drawn

    wait_for(lambda: b"seen.md" in read())
    os.write(ours, b"q")
    wait_for(lambda: read() and process.poll() is not None)
    os.close(ours), os.close(theirs)
    assert process.returncode == 0


def test_harmless_denials_are_a_count_until_they_are_asked_for(shop, watch):
    async def script(viewer):
        journal(shop, denial("a/__pycache__", "harmless", count=15), denial(PRICES, "owned"))
        await viewer.sees(PRICES, "15 harmless not shown")
        journal(shop, denial("b/__pycache__", "harmless"))
        await viewer.sees("16 harmless not shown")
        assert len(viewer.app.denials.shown) == 1
        await viewer.press("h")
        await viewer.sees("a/__pycache__", "b/__pycache__")
        assert "not shown" not in viewer.screen

    watch(script)
