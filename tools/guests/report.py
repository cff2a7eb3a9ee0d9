"""Rewrite the table in docs/kernels.md from the results that `python -m tools.guests` kept."""

import json
import re
import sys
from collections import Counter

from tools.guests.kernels import CHECKOUT, GUESTS, HOST, RESULTS
from tools.guests.suites import FEATURES

PAGE = CHECKOUT / "docs/kernels.md"
_TABLE = re.compile(r"(?<=<!-- results -->\n).*(?=<!-- end of results -->)", re.DOTALL)


def latest(lines):
    """The last result of each test."""
    return list({result["test"]: result for result in map(json.loads, lines)}.values())


def cell(results, tests):
    """`root · user`, each as the number that passed, with whatever did not."""
    parts = []
    for who in ("root", "user"):
        chosen = (r for r in results if r["who"] == who and r["test"].startswith(tests))
        counts = Counter(result["outcome"] for result in chosen)
        wrong = [f"**{counts[word]} {word}**" for word in ("failed", "skipped") if counts[word]]
        parts.append(", ".join([str(counts["passed"]), *wrong]) if counts else "-")
    return "" if parts == ["-", "-"] else " · ".join(parts)


def table(by_kernel):
    rows = [
        ["", *by_kernel],
        ["---"] * (len(by_kernel) + 1),
        ["Linux", *(re.match(r"[\d.]+(-\d+)?", r[-1]["kernel"])[0] for r in by_kernel.values())],
    ]
    for feature, tests in FEATURES.items():
        rows.append([feature, *(cell(results, tests) for results in by_kernel.values())])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def main():
    files = {name: RESULTS / f"{name}.jsonl" for name in (HOST, *(guest.name for guest in GUESTS))}
    if missing := [name for name, file in files.items() if not file.exists()]:
        sys.exit(f"no results for {', '.join(missing)}\n  fix: make test-kernels")
    by_kernel = {name: latest(file.read_text().splitlines()) for name, file in files.items()}
    PAGE.write_text(_TABLE.sub(lambda _: table(by_kernel), PAGE.read_text()))


if __name__ == "__main__":
    main()
