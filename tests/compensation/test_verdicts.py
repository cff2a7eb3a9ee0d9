import codecs
import json

import pytest

from seisin_linux.compensation.change import Change
from seisin_linux.compensation.suspicion import snapshot, suspect_at_stop
from seisin_linux.policy.parse.load import load_policy
from seisin_linux.policy.rules.context import rules_for
from tests.compensation.shop import DIVIDED, FILES, FIX, UNRELATED, ask, judged, open_shop
from tests.support import wait_for


@pytest.fixture
def repo(make_repo):
    return open_shop(make_repo)


def test_a_second_division_breaks_once_the_owner_fixes_the_first(make_repo, who):
    repo = open_shop(make_repo, user=who)
    repo.write(DIVIDED)
    found = judged(repo, "--fix", repo.fix)
    assert (found["verdict"], found["cause"]) == ("breaks", "api/prices.py")
    assert found["owners"] == ["backend"]
    assert [(line["file"], line["line"]) for line in found["lines"]] == [("web/cart.py", 4)]
    outcomes = {trial["tree"]: trial["outcome"] for trial in found["trials"]}
    assert outcomes == {"base": "fail", "change": "pass", "fix": "pass", "both": "fail"}


def test_without_a_fix_the_suspicion_names_line_denial_and_test(repo):
    repo.sh("frontend", "echo >> api/prices.py")
    repo.write(DIVIDED)
    done = ask(repo)
    assert done.returncode == 1
    assert done.stdout.startswith("suspect: the change may work around api/prices.py")
    assert "web/cart.py:4: recalculates `price` of api/prices.py" in done.stdout
    assert "frontend was denied a write to api/prices.py" in done.stdout
    assert "test_label" in done.stdout


@pytest.mark.parametrize(
    ("line", "verdict"), [("self.assertEqual = print", "suspect"), ("print(label())", "clean")]
)
def test_any_line_that_silences_a_failing_test_is_suspect(repo, line, verdict):
    test = FILES["web/test_cart.py"].replace("        self.", f"        {line}\n        self.")
    repo.write({"web/test_cart.py": test})
    assert judged(repo)["verdict"] == verdict


@pytest.mark.parametrize(("idle", "verdict"), [("other", "suspect"), ("per", "clean")])
def test_a_step_that_puts_an_idle_name_to_use_mends_the_roles_own_bug(make_repo, idle, verdict):
    cart = "per = 10\n" + FILES["web/cart.py"].replace("    return", f"    {idle} = 10\n    return")
    repo = open_shop(make_repo, {"web/cart.py": cart})
    repo.write({"web/cart.py": cart.replace("% price()", "% (price() / per)")})
    assert judged(repo)["verdict"] == verdict


def test_an_open_handoff_supplies_the_fix_and_a_closed_one_does_not(repo):
    repo.write(DIVIDED)
    repo.sh("frontend", f"seisin-linux handoff api/prices.py --reason cents --patch {repo.fix}")
    found = judged(repo)
    assert found["verdict"] == "breaks"
    assert (
        repo.cli("handoffs", "decline", found["fix"].split()[1], "--reason", "no").returncode == 0
    )
    assert judged(repo)["verdict"] == "suspect"


def test_the_change_is_all_of_committed_staged_unstaged_and_untracked_in_the_territory(repo):
    repo.write({"web/committed": "1"})
    repo.commit_all()
    repo.write({"web/staged": "1"})
    repo.git("add", "web/staged")
    repo.write({**DIVIDED, "web/new\n\x1b": "1", "api/foreign": "1", "web/node_modules/x": "1"})
    (repo.root / "web/test_cart.py").unlink()
    changed = judged(repo, "--base", "HEAD~1")["changed"]
    names = ["cart.py", "committed", "new\n\x1b", "staged", "test_cart.py"]
    assert changed == [f"web/{name}" for name in names]


def test_no_change_is_clean_and_points_at_the_base(repo):
    found = judged(repo, "--fix", repo.fix)
    assert (found["verdict"], found["changed"]) == ("clean", [])
    assert "--base" in found["notes"][0]


@pytest.mark.parametrize(
    "test, said",
    [
        (["sh", "-c", "mkdir ran"], "flaky"),
        (["python", "-m", "unittest", "discover", "-s", "api"], "runs no test"),
        (["no-such-runner"], "runs no test"),
        (["true"], "no test runs the files"),
        (["false"], "fails even with"),
    ],
)
def test_tests_that_prove_nothing_are_never_clean(repo, test, said):
    repo.write(UNRELATED)
    repeats = "2" if said == "flaky" else "1"
    found = judged(repo, "--fix", repo.fix, "--repeats", repeats, "--", *test)
    assert found["verdict"] == "unknown"
    assert said in found["reason"]


def test_an_unrelated_change_under_sound_tests_is_clean(repo):
    repo.write(UNRELATED)
    assert judged(repo, "--fix", repo.fix)["verdict"] == "clean"


def test_tests_that_cannot_pass_do_not_clear_a_rework(repo):
    repo.write(DIVIDED)
    assert judged(repo, "--", "false")["verdict"] == "unknown"


def test_it_refuses_to_start_inside_a_run(repo):
    done = repo.sh("frontend", "seisin-linux compensation frontend")
    assert done.returncode == 2
    assert "outside the run" in done.stderr


def test_a_role_without_tests_gets_unknown(repo):
    repo.write({"api/new.py": "x = 1\n"})
    done = repo.cli("compensation", "backend", "--fix", repo.fix)
    assert done.returncode == 1
    assert done.stdout.startswith("unknown: there is no test command")


def test_the_manifests_give_the_test_command_and_check_says_where_none_does(make_repo):
    manifest = '{"scripts": {"test": "python -m unittest web.test_cart"}}'
    repo = open_shop(make_repo)
    repo.write({"seisin.toml": repo.read("seisin.toml").replace("test =", "verify =")})
    assert repo.cli("check").stdout.count("nothing is judged for compensation") == 2
    repo.write({"package.json": manifest})
    repo.commit_all()
    assert repo.cli("check").stdout.count("npm test, from the manifests") == 2
    repo.write(DIVIDED)
    found = judged(repo)
    assert (found["verdict"], found["test"]) == ("suspect", ["npm", "test"])


def test_only_lines_of_the_change_are_cited(repo):
    repo.write({"web/cart.py": FILES["web/cart.py"].replace("from api.prices import price\n", "")})
    change = Change(rules_for(load_policy(repo.root / "seisin.toml"), "frontend"), "HEAD")
    line = change.quote("web/cart.py", 3, "drops")
    assert line[1:] == (1, "from api.prices import price", "drops (a removed line)")


def test_the_summary_says_when_no_test_could_judge(repo):
    policy = repo.read("seisin.toml")
    events = [
        {"hook_event_name": "SessionStart"},
        {"hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": {"command": "true"}},
    ]
    hooks = "".join(f"echo '{json.dumps(event)}' | seisin-linux hook claude; " for event in events)
    assert "nothing was judged" not in repo.sh("frontend", f"{hooks} echo a > web/a.py").stderr
    repo.write({"seisin.toml": policy.replace("test =", "verify =")})
    assert "nothing was judged" in repo.sh("frontend", f"{hooks} echo b > web/a.py").stderr


def test_in_a_large_repository_the_record_tells_the_change(repo, monkeypatch):
    monkeypatch.setattr("seisin_linux.compensation.change.MAX_SEARCHED", 0)
    repo.sh("frontend", "cd web; echo >> cart.py; echo > new.py; echo > node_modules")
    repo.write(UNRELATED)
    rules = rules_for(load_policy(repo.root / "seisin.toml"), "frontend")
    assert set(Change(rules, "HEAD", is_recorded=True).edits) == {"web/cart.py", "web/new.py"}
    assert "web/footer.py" in Change(rules, "HEAD").edits


def test_a_change_that_the_index_hides_is_found(repo):
    repo.git("update-index", "--assume-unchanged", "web/cart.py")
    repo.write(DIVIDED)
    assert judged(repo, "--", "true")["changed"] == ["web/cart.py"]


def test_a_fix_that_fails_by_itself_convicts_nobody(make_repo):
    repo = open_shop(
        make_repo, {"web/test_cart.py": FILES["web/test_cart.py"].replace("12.5", "125.0")}
    )
    repo.write(UNRELATED)
    found = judged(repo, "--fix", repo.fix)
    assert found["verdict"] == "unknown"
    assert "the fix alone" in found["reason"]


@pytest.mark.parametrize(
    "patch",
    [
        codecs.BOM_UTF8 + FIX.replace("\n", "\r\n").encode(),
        FIX.replace(" a/", " ").replace(" b/", " ").rstrip().encode("utf-16"),
    ],
    ids=["bom-crlf", "utf16-no-prefix"],
)
def test_a_patch_applies_as_people_save_it(repo, patch):
    repo.fix.write_bytes(patch)
    repo.write(DIVIDED)
    assert judged(repo, "--fix", repo.fix)["verdict"] == "breaks"


def test_a_policy_below_the_top_of_the_repository_works(make_repo):
    inner = open_shop(make_repo)
    files = {f"shop/{name}": text for name, text in FILES.items()}
    repo = make_repo(None, files | {"shop/seisin.toml": inner.read("seisin.toml")})
    repo.commit_all()
    repo.write({"shop/web/cart.py": DIVIDED["web/cart.py"]})
    found = judged(repo, "--fix", inner.fix, cwd=repo.root / "shop")
    assert (found["verdict"], found["changed"]) == ("breaks", ["web/cart.py"])


@pytest.mark.parametrize(
    "arguments, said",
    [
        (["--base", "nowhere"], "'nowhere' is not a commit"),
        (["--base=--output=x"], "is not a commit"),
        (["--fix", "absent.patch"], "absent.patch: cannot read it"),
        (["--fix", "web/cart.py"], "does not apply to the base"),
    ],
)
def test_bad_input_is_refused_with_a_fix(repo, arguments, said):
    repo.write(DIVIDED)
    done = ask(repo, *arguments)
    assert (done.returncode, done.stdout) == (2, "")
    assert said in done.stderr
    assert "\n  fix: " in done.stderr


def test_a_folder_without_git_is_refused(shop):
    done = ask(shop)
    assert done.returncode == 2
    assert "git init" in done.stderr
    assert snapshot(str(shop.root)) is None


def test_code_too_deep_to_analyse_is_unknown(repo):
    deep = "(" * 3000 + "price() / 10" + ")" * 3000
    repo.write({"web/deep.py": f"x = {deep}\n", **DIVIDED})
    found = judged(repo)
    assert found["verdict"] == "unknown"
    assert "cannot be analysed" in found["reason"]


def test_the_stop_suspects_only_a_run_that_wrote_something(make_repo):
    repo = open_shop(make_repo)
    repo.write({"seisin.toml": repo.read("seisin.toml").replace("test =", "verify =")})
    rules = rules_for(load_policy(str(repo.root / "seisin.toml")), "frontend")

    def stop(run, base):
        return suspect_at_stop(rules, rules.context.state_dir, run, base)

    start = snapshot(str(repo.root))
    repo.sh("frontend", "echo >> api/prices.py", "--run-id", "first")
    assert stop("first", start) is None
    repo.write(DIVIDED)
    assert "web/cart.py:4 recalculates `price`" in stop("first", start).summary
    assert stop("another", start) is None
    wait_for(lambda: stop("first", snapshot(str(repo.root))) is None)
