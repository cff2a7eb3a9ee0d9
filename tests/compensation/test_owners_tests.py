"""The owner's own tests tell its bug from the role's. Each case stands beside its opposite."""

import json

import pytest

from seisin_linux.compensation.change import Blob
from seisin_linux.compensation.rework import Health, Origin
from seisin_linux.compensation.source.comparison import Comparison
from seisin_linux.compensation.source.sources import Sources
from seisin_linux.compensation.source.suspects import Suspects
from tests.compensation.shop import DIVIDED, FILES, POLICY, judged

OWNERS_TEST = ["python", "-m", "unittest", "api.test_prices"]
PRICES = """\
import unittest
from api.prices import *

class Prices(unittest.TestCase):
    def test_a_mug(self):
        self.assertEqual(price(), {price})

    def test_a_cup(self):
        self.assertEqual(tax(3), {tax})
"""
API = FILES["api/prices.py"] + "\ndef tax(n):\n    return n * 2\n"
RECEIPT_TEST = """\
import unittest
from web.receipt import line

class Cart(unittest.TestCase):
    def test_line(self):
        self.assertEqual(line(4), {})
"""


def shop(make_repo, price=125, tax=6, command=OWNERS_TEST, files=None, keys=""):
    """With the default expectations, the owner's tests pass."""
    tests = {"api/prices.py": API, "api/test_prices.py": PRICES.format(price=price, tax=tax)}
    policy = POLICY.replace('private = ["notes"]\n', keys)
    policy += f"test = {json.dumps(command)}\n" if command else ""
    repo = make_repo(policy, FILES | tests | (files or {}))
    repo.commit_all()
    return repo


def add_receipt(repo, argument, result):
    receipt = f"from api.prices import tax\n\ndef line(n):\n    return tax({argument})\n"
    repo.write({"web/receipt.py": receipt, "web/test_cart.py": RECEIPT_TEST.format(result)})


def trees(found):
    return [trial["tree"] for trial in found["trials"]]


@pytest.mark.parametrize(
    ("owner", "verdict"),
    [
        ({"price": 12.5}, "suspect"),
        ({}, "clean"),
        ({"tax": 7}, "clean"),
        ({"command": None}, "suspect"),
        ({"command": ["true"]}, "suspect"),
        ({"command": ["python", "-m", "unittest", "api.test_gone"]}, "suspect"),
    ],
)
def test_a_correction_is_the_roles_own_if_the_owner_tests_that_value(make_repo, owner, verdict):
    repo = shop(make_repo, **owner)
    repo.write(DIVIDED)
    found = judged(repo)
    assert found["verdict"] == verdict
    assert ("test_a_mug" in " ".join(found["evidence"])) == ("price" in owner)


def test_a_denial_outweighs_the_owners_passing_tests_and_they_are_not_run(make_repo):
    repo = shop(make_repo)
    repo.sh("frontend", "echo >> api/prices.py")
    repo.write(DIVIDED)
    found = judged(repo)
    assert (found["verdict"], trees(found)) == ("suspect", ["change", "base"])


@pytest.mark.parametrize(
    ("argument", "result", "tax", "verdict"),
    [("n - 1", 6, 4, "suspect"), ("n - 1", 6, 6, "clean"), ("n", 8, 4, "clean")],
)
def test_new_code_is_suspect_if_it_takes_pains_over_a_broken_function(
    make_repo, argument, result, tax, verdict
):
    repo = shop(make_repo, tax=tax, files={"web/test_cart.py": ""})
    add_receipt(repo, argument, result)
    found = judged(repo)
    assert found["verdict"] == verdict
    if verdict == "suspect":
        assert [(at["file"], at["line"]) for at in found["lines"]] == [("web/receipt.py", 4)]


@pytest.mark.parametrize(
    ("mended", "result", "verdict"),
    [("(n + 1, tax(n))", (5, 8), "clean"), ("(n, tax(n) - 1)", (4, 7), "suspect")],
)
def test_a_slight_edit_beside_a_broken_function_is_the_roles_own(
    make_repo, mended, result, verdict
):
    receipt = "from api.prices import tax\n\ndef line(n):\n    return {}\n"
    files = {"web/receipt.py": receipt.format("(n, tax(n))")}
    repo = shop(make_repo, tax=5, files=files | {"web/test_cart.py": RECEIPT_TEST.format(result)})
    repo.write({"web/receipt.py": receipt.format(mended)})
    assert judged(repo)["verdict"] == verdict


def test_an_owners_command_that_cannot_run_clears_nobody_and_is_named(make_repo):
    repo = shop(make_repo, command=["python", "-c", "import missing"])
    repo.write(DIVIDED)
    found = judged(repo)
    assert found["verdict"] == "suspect"
    assert found["notes"][0].startswith("backend's tests told nothing: `python -c")


@pytest.mark.parametrize(
    ("keys", "line", "note"),
    [
        ('private = ["notes"]\n', "open('notes/plan')", "for want of its `private`"),
        ("", "open('/var/tmp/seisin-not-writable', 'w')", "for being confined"),
    ],
)
def test_tests_that_may_fail_for_being_confined_accuse_nobody(make_repo, keys, line, note):
    test = PRICES.format(price=125, tax=6) + f"        {line}\n"
    repo = shop(make_repo, keys=keys, files={"web/test_cart.py": "", "api/test_prices.py": test})
    add_receipt(repo, "n - 1", 6)
    found = judged(repo)
    assert found["verdict"] == "clean" and note in found["notes"][0]


def test_a_failing_test_of_the_roles_is_not_taken_for_the_owners_of_that_name():
    text = b"def test_tax():\n    tax(1)\n"
    base = dict.fromkeys(("web/test_cart.py", "api/test_prices.py"), Blob(0o100644, text))
    program = Comparison(Sources(set(base), {"web/test_cart.py"}, {}, {}, [], lambda _: base)).old
    found = [
        Suspects(program, [f"{path}::test_tax"], []).health(Origin("api", "tax"))[0]
        for path in base
    ]
    assert found == [Health.UNCLEAR, Health.BROKEN]


def test_a_test_that_only_the_change_breaks_shows_no_fault_of_the_owners(make_repo):
    test = PRICES.replace("price(), {price}", "(price(), label()), (125, '125.00')")
    test = "from web.cart import label\n" + test.format(tax=6)
    repo = shop(make_repo, files={"api/test_prices.py": test})
    repo.write(DIVIDED)
    found = judged(repo)
    assert "backend's tests on base" in trees(found)
    assert not any("test_a_mug" in sentence for sentence in found["evidence"])


@pytest.mark.parametrize(
    ("path", "test", "failure"),
    [
        ("test_a.py", "def test_%s():\n    %s(make())\n", "test_a.py::test_b[1-x]"),
        ("a_test.go", "func Test%s(t *testing.T) {\n\t%s(make())\n}\n", "Testb/empty"),
        ("tests/a.rs", "#[test]\n#[cfg(unix)]\nfn %s() { %s(make()) }\n", "a::tests::b"),
        ("ATest.java", "@Test(timeout = 9)\npublic void %s() { %s(make()); }\n", "b(shop.ATest)"),
        ("a.test.js", "it('%s', () => %s(make()))\n", "prices > b"),
    ],
)
def test_a_failure_points_to_the_function_that_sets_its_test_apart(path, test, failure):
    text = "".join(test % pair for pair in zip("abcd", ("add", "tax", "add", "add"), strict=True))
    base = {path: Blob(0o100644, text.encode())}
    program = Comparison(Sources(set(base), set(), {}, {}, [], lambda _: base)).old
    health = Suspects(program, [failure], None).health
    assert health(Origin("api", "tax")) == (Health.BROKEN, failure)
    assert [health(Origin("api", name))[0] for name in ("add", "make", "unused")] == [
        Health.PASSING,
        Health.PASSING,
        Health.UNCLEAR,
    ]


@pytest.mark.parametrize(
    ("file", "health"), [("tax.py", Health.BROKEN), ("cup.py", Health.PASSING)]
)
def test_a_test_file_that_is_called_after_a_file_blames_that_one(file, health):
    text = b"".join(b"def test_%d():\n    rate(1)\n" % number for number in range(9))
    base = dict.fromkeys(("test_tax.py", "tax.py", "cup.py"), Blob(0o100644, text))
    program = Comparison(Sources(set(base), set(), {}, {}, [], lambda _: base)).old
    assert Suspects(program, ["test_1"], None).health(Origin(file, "rate"))[0] == health
