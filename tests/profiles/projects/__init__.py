"""Small projects shaped like real ones, each as a single package and as a workspace.

In a workspace, `app` depends on its sibling `lib`. Both shapes depend on the registry's `greeting`,
and their server answers "hello" on PORT.
"""

from typing import NamedTuple

PORT = 8123


class Project(NamedTuple):
    profiles: tuple[str, ...]
    files: dict[str, str]
    home: dict[str, str]  # the settings that name the registry
    steps: dict[str, str]  # a day's commands, in order
    app: str = ""  # the folder of the package that the role works on; empty in a single package
    source: str = ""  # a file of that package, badly formatted if there is a `format` step
    sibling: str = ""  # a source file of `lib`
    manifests: tuple[str, ...] = ()  # in the root: what adding a dependency changes
    path: tuple[str, ...] = ()  # folders of the installed tools that lead PATH


def serving(command):
    """Start a server, wait for it as an agent would, ask it once, and stop it."""
    ask = f"curl -fsS --retry 100 --retry-delay 1 --retry-connrefused localhost:{PORT}"
    return f'setsid {command} & answer=$({ask}); kill -- -$!; test "$answer" = hello'
