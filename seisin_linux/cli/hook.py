"""`hook` without Typer. It always exits 0.

To an agent, status 2 means "block the tool". No fault of ours may say that.
"""

from ..control.hook_relay import relay

_IGNORED = ("--policy", "--state-dir")  # every command takes them; the run knows both already


def main(arguments: list[str]) -> int:
    named = [
        word
        for before, word in zip(["", *arguments], arguments, strict=False)
        if word.isascii() and word.isalnum() and before not in _IGNORED
    ]
    relay(named[0] if named else "any", "wired" if "--wired" in arguments else "launch")
    return 0
