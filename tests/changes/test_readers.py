"""The other commands that use the record."""

import json

from seisin_linux.changes.reports.overview import Overview
from seisin_linux.compensation.change import Change
from seisin_linux.compensation.suspicion import snapshot, suspect_at_stop
from seisin_linux.journal.query import read_runs
from seisin_linux.policy.parse.load import load_policy
from seisin_linux.policy.rules.context import rules_for
from tests.changes.support import Waiting, succeed
from tests.compensation.shop import DIVIDED, open_shop
from tests.support import SHOP, SHOP_FILES


def rules_of(repo, role):
    return rules_for(load_policy(str(repo.root / "seisin.toml")), role)


def test_the_report_lists_changed_files_as_text(shop):
    shop.sh("frontend", "echo > 'src/web/<script>'; mv src/web/cart.js src/web/b")
    shop.sh("backend", "true", "--no-broker")
    page = succeed(shop.cli("export", "--format", "html")).stdout
    table = page.partition('id="changes"')[2].partition("</table>")[0]
    assert "<td>added</td><td><code>src/web/&lt;script&gt;</code>" in table
    assert "<code>src/web/b</code><small>from src/web/cart.js</small>" in table
    assert "<td>2 files changed</td>" in page and "changes were not recorded" in page


def test_the_overview_follows_a_live_run_to_its_end(shop):
    overview = Overview(str(shop.root))

    def files():
        (told,) = overview.of(read_runs(str(shop.root / ".seisin"))).values()
        return {each.path for each in told.latest}

    with Waiting(shop, "frontend", "echo > src/web/a", "echo > src/web/b"):
        assert files() == {"src/web/a"}
    assert files() == {"src/web/a", "src/web/b"}


def test_review_calls_a_grant_unused_by_what_its_role_wrote(make_repo):
    policy = SHOP.replace('"src/web/**"', '"src/web/**", "docs/**", "*.lock"')
    repo = make_repo(policy, SHOP_FILES | {"docs/a.md": ""})
    repo.sh("frontend", "echo > src/web/a; echo > a.lock; rm a.lock")
    repo.sh("backend", "rm src/api/prices.js")
    repo.write({"docs/a.md": "a person's edit is no use of the grant"})
    found = json.loads(repo.cli("review", "--json").stdout)
    assert {each["entry"]: each["evidence"] for each in found["unused"]} == {
        "docs/**": "frontend wrote nothing that it covers, in 1 run"
    }
    assert not any("no record" in limit for limit in found["limits"])


def test_compensation_leaves_out_another_roles_edit_in_a_shared_territory(make_repo):
    repo = make_repo(SHOP.replace('"src/api/**"', '"src/api/**", "src/web/**"'))
    repo.commit_all()
    repo.sh("frontend", "echo > src/web/mine.js; echo 1 > src/web/both.js")
    repo.sh("backend", "echo > src/web/cart.js; echo 2 > src/web/both.js")
    assert set(Change(rules_of(repo, "frontend"), "HEAD").edits) == {
        "src/web/mine.js",
        "src/web/both.js",
    }


def test_the_stop_does_not_blame_a_run_for_a_persons_edit(make_repo):
    repo = open_shop(make_repo)
    repo.write({"seisin.toml": repo.read("seisin.toml").replace("test =", "verify =")})
    rules, start = rules_of(repo, "frontend"), snapshot(str(repo.root))
    denied = "echo >> api/prices.py || echo > web/notes.txt"
    with Waiting(repo, "frontend", denied, "true", "--run-id", "innocent"):
        repo.write(DIVIDED)
        assert suspect_at_stop(rules, rules.context.state_dir, "innocent", start) is None
    with Waiting(repo, "frontend", f"{denied}; echo >> web/cart.py", "true", "--run-id", "own"):
        assert suspect_at_stop(rules, rules.context.state_dir, "own", start).verdict == "suspect"
