"""What git costs a role with `commit = "own"`, timed inside a run that has used git before."""

import statistics

from tests.git.support import IDENTITY, POLICY
from tools.bench.arena import many_files
from tools.bench.sampling import Row, interleave, output_of, spread, timed_inside

TIMES = 10
COMMANDS = {
    "git status": "git status",
    "git commit": "echo $i >> src/web/many/d0/f0.js; git commit -qam change",
}


def committing(arena, rounds):
    """The role owns all 20,000 files, so its view spares it none of git's work."""
    free, own = (arena.repo(POLICY, many_files(20_000), user=True) for _ in range(2))
    for repo in (free, own):
        repo.write({"../home/.gitconfig": IDENTITY + "[gc]\n\tauto = 0\n"})
        repo.commit_all()
        repo.call("sh", "-c", "git gc -q; sleep 1.1; touch .git/index; git status")  # none racy
    for name, command in COMMANDS.items():
        timed = timed_inside(f"for i in $(seq {TIMES}); do {command}; done")
        argv = ["sh", "-ec", 'git status > /dev/null; exec "$@"', "sh", *timed]
        confined = [own.command, "run", "web", "--quiet", "--", *argv]
        contenders = {
            "free": lambda argv=argv: float(output_of(free, argv)) / TIMES,
            "own": lambda argv=confined: float(output_of(own, argv)) / TIMES,
        }
        samples = interleave(contenders, rounds)
        unconfined = statistics.median(samples["free"])
        limit = 1.5 * unconfined + 30
        yield Row(
            f'`{name}` in 20,000 files with `commit = "own"`, ms',
            spread(samples["own"]),
            f"at most {limit:.0f}: 1.5 × {unconfined:.0f} unconfined + 30",  # noqa: RUF001
            statistics.median(samples["own"]) <= limit,
        )
