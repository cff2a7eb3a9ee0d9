"""Reading and changing an agent's command line.

We know only some of an agent's flags, so these helpers leave all other words as they are.
"""

from collections.abc import Collection

from ..base.errors import Refusal

ASKS_ABOUT_ITSELF = frozenset(("-h", "--help", "-v", "-V", "--version"))


def flags_of(words: list[str]) -> list[str]:
    """The words that can be flags: those before `--`."""
    return words[: words.index("--")] if "--" in words else words


def take(words: list[str], long: str, short: str | None = None) -> tuple[list[str], list[str]]:
    """Take a flag out in each of its spellings. Gives its values, and the other words."""
    values, rest = [], []
    left = iter(words)
    for word in left:
        if word == "--":
            rest += [word, *left]
        elif word in (long, short):
            value = next(left, None)
            if value is None:
                rest.append(word)  # the agent has its own complaint for that
            else:
                values.append(value)
        elif word.startswith(f"{long}="):
            values.append(word[len(long) + 1 :])
        elif short and word.startswith(short):
            values.append(word[len(short) :].removeprefix("="))
        else:
            rest.append(word)
    return values, rest


def positionals(
    words: list[str], switches: Collection[str], lists: Collection[str] = ()
) -> list[int]:
    """Where the plain words stand. A flag takes one value, `switches` none and `lists` many."""
    found: list[int] = []
    wanted = 0
    for at, word in enumerate(words):
        if word == "--":
            return [*found, *range(at + 1, len(words))]
        if word.startswith("-") and word != "-":
            whole = word in switches or "=" in word or (word[1] != "-" and len(word) > 2)
            wanted = 0 if whole else len(words) if word in lists else 1
        elif wanted:
            wanted -= 1
        else:
            found.append(at)
    return found


def has_flag(words: list[str], *spellings: str) -> bool:
    return any(word.partition("=")[0] in spellings for word in flags_of(words))


def is_chore(words: list[str], commands: str) -> bool:
    """Does the line ask about the program, or begin with one of these commands or flags?"""
    return has_flag(words, *ASKS_ABOUT_ITSELF) or any(w in commands.split() for w in words[:1])


def refuse_worktree(agent: str, words: list[str]) -> None:
    if has_flag(words, "--worktree", "-w"):
        cause = f"{agent} --worktree would make a worktree in .{agent}, which is protected"
        raise Refusal(cause, f"use: seisin-linux run ROLE --worktree -- {agent}")


def refuse_sandbox(agent: str, words: list[str]) -> None:
    if has_flag(words, "--sandbox", "-s"):
        cause = f"{agent}'s own sandbox cannot start inside a run"
        raise Refusal(cause, "leave out --sandbox: the run confines it")


def add_to_prompt_flag(words: list[str], text: str, *flags: tuple[str, str]) -> list[str]:
    """Put `text` after the value of the first of these flags that is given, or else of the last."""
    for long, short in flags:
        given, rest = take(words, long, short)
        if given:
            break
    return [f"{long}=" + "\n\n".join([*given, text]), *rest]


def add_prompt(words: list[str], at: int | None, text: str) -> list[str]:
    """Put `text` after the user's own prompt, which stands at `at`, or make it the prompt."""
    if at is None:
        return [*words, text] if "--" in words else [*words, "--", text]
    own = "" if words[at] == "-" else f"{words[at]}\n\n"
    return [*words[:at], own + text, *words[at + 1 :]]


def add_to_query(
    words: list[str], text: str, switches: Collection[str], lists: Collection[str]
) -> list[str]:
    """For Gemini CLI and its fork Qwen Code, whose prompt is plain words, `-p` or `-i`."""
    if places := positionals(words, switches, lists):
        return add_prompt(words, places[-1], text)
    return add_to_prompt_flag(words, text, ("--prompt", "-p"), ("--prompt-interactive", "-i"))
