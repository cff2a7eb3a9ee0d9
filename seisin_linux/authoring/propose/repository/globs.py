"""Other tools' globs have choices, `{a,b}` and `[ab]`, which our patterns lack."""

import re

_CHOICE = re.compile(r"\{([^{}]*,[^{}]*)\}|\[([^\[\]]+)\]")
_MOST = 32
_LONGEST = 500


def spell_out(glob: str) -> list[str]:
    """One glob for each choice. A range or a negated class becomes `?`. Too many give none."""
    if len(glob) > _LONGEST:
        return []
    done, pending = [], [glob]
    for _ in range(4 * _MOST):
        text = pending.pop(0)
        if found := _CHOICE.search(text):
            if found[1] is not None:
                choices = found[1].split(",")
            else:
                choices = ["?"] if re.search(r"^[!^]|.-.", found[2]) else list(found[2])
            pending += (text[: found.start()] + c + text[found.end() :] for c in choices[:_MOST])
        else:
            done.append(text)
        if not pending:
            return done
    return []
