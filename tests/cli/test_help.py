import pytest
from typer.main import get_command
from typer.testing import CliRunner

from seisin_linux.cli.app import build


def test_each_help_has_examples_and_makes_no_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    app = build()
    for name in get_command(app).commands:
        done = CliRunner().invoke(app, [name, "--help"], prog_name="seisin-linux")
        assert (done.exit_code, "Example" in done.output) == (0, True), name
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("typed", "offered"),
    [("ex", ["explain", "export"]), ("run frontend --tr", ["--tracer"])],
)
def test_the_shell_completes_commands_and_flags(shop, typed, offered):
    env = {
        "_SEISIN_LINUX_COMPLETE": "complete_bash",
        "COMP_WORDS": f"seisin-linux {typed}",
        "COMP_CWORD": str(len(typed.split())),
    }
    assert shop.cli(env=env).stdout.split() == offered
