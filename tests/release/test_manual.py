"""The man page: current, and readable by real roff."""

import shutil
import subprocess

import typer

from scripts import manual
from seisin_linux.cli.app import build
from tests.support import need


def groff(source):
    need(shutil.which("groff"), "groff")
    plain = ["groff", "-man", "-ww", "-Tutf8", "-P-cbou", "-rLL=78n"]
    return subprocess.run(plain, input=source, capture_output=True, text=True, check=True)


def test_the_page_is_current():
    assert manual.PAGE.read_text() == manual.render(), "run `make man`"


def test_groff_reads_it_without_a_warning():
    page = manual.PAGE.read_text()
    assert (page.isascii(), groff(page).stderr) == (True, "")
    assert "warning" in groff(page + ".XY\n").stderr


def test_each_command_flag_and_example_can_be_copied_from_it():
    shown = " ".join(groff(manual.PAGE.read_text()).stdout.split())
    for words, command in manual.commands(typer.main.get_command(build())):
        flags = [name for each in command.params for name in each.opts if name.startswith("-")]
        examples = command.epilog.partition("Examples:")[2].strip().split("\n\n")
        assert [text for text in (words, *flags, *examples) if text not in shown] == []
