"""Whether the C shortcut is in use can be seen."""

import json
from pathlib import Path


def test_a_run_loads_the_shortcut_and_doctor_says_so(make_repo, shortcut):
    repo = make_repo(user="user")
    run = repo.start(
        "run", "frontend", "--", "sh", "-c", "echo > src/web/a; echo; read go", stdin=-1
    )
    run.stdout.readline()
    assert ("/shortcut." in Path(f"/proc/{run.pid}/maps").read_text()) == shortcut
    findings = json.loads(repo.cli("doctor", "--json").stdout)["findings"]
    (finding,) = (each for each in findings if each["check"] == "shortcut")
    assert finding["status"] == ("ok" if shortcut else "note")
