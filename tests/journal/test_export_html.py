import html
import os
import re
import shutil

from seisin_linux.base.text import printable
from seisin_linux.journal.export.tally import Tally
from tests.journal.support import HOSTILE, denial, gap, write_many, write_run
from tests.support import need

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking"
    " --disable-component-update --disable-sync --enable-logging=stderr --dump-dom"
)


def in_browser(shop, fragment):
    """The page once its script has run, in a network namespace with nothing in it."""
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    need(browser, "chromium")
    offline = ["unshare", "--net"] + ["--map-root-user"] * (os.geteuid() != 0)
    url = f"file://{shop.root}/report.html#{fragment}"
    # It is root in there, and Chromium will not start as root with its own sandbox.
    done = shop.call(*offline, browser, *FLAGS.split(), "--no-sandbox", url)
    assert "CONSOLE" not in done.stderr, "a script failed, or the page asked for something more"
    return done.stdout


def part(page, name):
    return re.search(rf'<(\w+) id="{name}".*?</\1>', page, re.S)[0]


def words(markup):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", markup)).split())


def test_the_page_works_offline_and_names_stay_text(shop, state):
    events = [denial(count=40), *(denial(name, other=name, comm=name) for name in HOSTILE), gap(17)]
    write_run(state, events, command=tuple(HOSTILE[2:]))
    other = denial("src/web/cart.js", "r2", "backend", owners=("frontend",), count=2)
    write_run(state, [other], "r2", "backend")
    write_run(state, run="blind", tracer="off")
    assert shop.cli("export", "--format", "html", "-o", "report.html").returncode == 0

    page = in_browser(shop, "q=CART+frontend")
    assert (page.count("<script"), page.count("<img")) == (1, 0)
    assert "<title>Denials" in page
    assert all(printable(name) in html.unescape(part(page, "events")) for name in HOSTILE)
    assert words(part(page, "matrix")) == "backend frontend frontend 49 · backend · 2"
    assert words(part(page, "top")).startswith("src/api/prices.js backend 40 src/web/cart.js")
    assert 'class="clost"' in part(page, "timeline")
    assert "was not watching run blind" in part(page, "notices")

    shown = [words(row) for row in part(page, "events").split("<tr ")[1:] if "hidden" not in row]
    assert len(shown) == 2
    assert "src/web/cart.js" in shown[0]
    assert "17 events were lost" in shown[1]


def test_the_page_of_a_quiet_journal_says_so(shop, state):
    write_run(state)
    assert "nothing was denied in 1 run" in shop.cli("export", "--format", "html").stdout


def test_the_page_says_when_its_table_is_not_all(shop, state):
    write_many(state, 6000)
    page = shop.cli("export", "--format", "html").stdout
    assert "The latest 5,000 of 6,000" in page
    assert words(part(page, "figures")) == "6,000 denials"


def test_bars_widen_and_lose_nothing():
    tally = Tally()
    for at in range(1, 3000):
        tally.add([denial(at=at**3, count=2)])
    assert tally.bars.total() == 2 * 2999
    assert 10 < len(tally.bars) <= 91


def test_the_report_counts_harmless_denials_until_they_are_asked_for(shop, state):
    write_run(state, [denial("a.pyc", reason="harmless", count=16), denial("loud")])
    folded = shop.cli("export", "--format", "html").stdout
    assert "16 harmless denials" in folded and "a.pyc" not in folded and "loud" in folded
    whole = shop.cli("export", "--format", "html", "--harmless").stdout
    assert "a.pyc" in part(whole, "events") and "not shown" not in whole
