"""`runtime.hide`: files that no role reads or writes, unless its `keys` name them.

Landlock knows files and not patterns. So each match that exists at launch gets a mark of its own,
and the floor leaves it out as it does a key. The pattern is a mark too, which the broker holds
against files that appear later. Installed packages ship such names, as certifi does `cacert.pem`,
so a wildcard does not reach into a package folder such as `node_modules`.
"""

import os
import re
from collections.abc import Container, Iterator, Sequence

from .patterns import ANY_DEPTH, Pattern, Segments, join, split

MAX_MATCHES = 2_000


def is_dotenv(name: str) -> bool:
    return name.startswith(".env.") or name.endswith(".env") or name in (".envrc", ".dev.vars")


def with_contents(pattern: Pattern) -> Pattern:
    """What lies in a folder that matches is hidden too."""
    is_whole = pattern.rest[-1] == ANY_DEPTH
    return pattern if is_whole else pattern._replace(rest=(*pattern.rest, ANY_DEPTH))


def stops_at_package(pattern: Pattern, path: Segments, packages: Container[str]) -> bool:
    folders = path[len(pattern.prefix) : -1]
    return any(name in packages and name not in pattern.rest for name in folders)


def existing_matches(
    patterns: Sequence[Pattern], packages: Container[str], skipped: Container[str]
) -> Iterator[tuple[str, Pattern]]:
    """Of anchored patterns with wildcards. A folder that cannot be listed counts as a match."""
    may_match = re.compile("|".join(re.escape(each.longest_word()) for each in patterns)).search
    tops = {pattern.prefix for pattern in patterns}
    pending = [top for top in tops if not any(top[:size] in tops for size in range(len(top)))]
    while pending:
        folder = pending.pop()
        reaching = [pattern for pattern in patterns if pattern.reaches_below(folder)]
        if not reaching or join(folder) in skipped or folder[-1:] == (".git",):
            continue
        try:
            with os.scandir(join(folder)) as listing:
                entries = list(listing)
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError:
            yield join(folder), reaching[0]
            continue
        for entry in entries:
            if may_match(entry.path) and (found := _covering(reaching, entry.path, packages)):
                yield entry.path, found
            elif entry.is_dir(follow_symlinks=False):
                inner = (*folder, entry.name)
                if not all(stops_at_package(each, (*inner, ""), packages) for each in reaching):
                    pending.append(inner)


def _covering(patterns: Sequence[Pattern], path: str, packages: Container[str]) -> Pattern | None:
    names = split(path)
    covering = (p for p in patterns if p.covers(names) and not stops_at_package(p, names, packages))
    return next(covering, None)
