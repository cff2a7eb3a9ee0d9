"""The paths that no role writes, because something unconfined later trusts or runs them.

They are this program's own files, what git's configuration points to, each agent's settings in
HOME, the names that agents and editors load from a repository, and all that links among these
lead to.
"""

import os
import stat
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence

from ...base.errors import Refusal
from ...base.installation import PACKAGE
from ...base.text import printable
from .git.git_layout import Layout
from .model import Policy, Role
from .paths import Resolver, base_of, named_files, place
from .patterns import Pattern, name_matches, parse_pattern, split, tree
from .profiles import REPOSITORY_FOLDER, SHIPPED, USER_FOLDER, Profile
from .protected_links import links_in
from .protected_names import ProtectedNames

_ALWAYS = (".envrc",)
_IDE = (".vscode", ".cursor", ".idea", ".windsurf", ".windsurfrules")
_AUTOMATION = (
    *(".github/workflows", ".github/actions", ".gitlab-ci.yml", ".circleci", ".gitattributes"),
    *(".husky", ".pre-commit-config.yaml", ".pre-commit-config.yml", "prek.toml"),
    *(".lefthook", "lefthook.yml", ".lefthook.yml", "lefthook-local.yml", ".lefthook-local.yml"),
)


class Protection:
    """What is protected from one role. `profiles` are its own and those of every agent."""

    def __init__(
        self, policy: Policy, role: Role, root: str, home: str, profiles: Sequence[Profile]
    ):
        self._policy, self._root, self._home, self._profiles = policy, root, home, profiles
        self._loaded = [name for profile in profiles for name in profile.loads]
        families = {"ide": list(_IDE)}
        if policy.protect_instructions:
            families["instructions"] = [name for p in profiles for name in p.instructions]
        if policy.protect_automation:
            families["automation"] = list(_AUTOMATION)
        self._families = [n for f in families if f not in role.control_files for n in families[f]]
        self.names = self._at_any_depth(role)

    def _at_any_depth(self, role: Role) -> ProtectedNames:
        names = [*_ALWAYS, *self._loaded, *self._families]
        territories = (p for each in self._policy.roles.values() for p in each.writes)
        outside = [p.anchored(self._root).prefix for p in territories if p.prefix[:1] == ("..",)]
        exempt = [parse_pattern(text).anchored(self._root).prefix for text in role.handoff_exempt]
        if self._home != self._root:  # `~/.claude` is the agent's state, which its profile rules
            exempt += (split(f"{self._home}/{name}") for name in names)
        packages = (name for profile in self._profiles for name in profile.packages)
        return ProtectedNames(
            names, root=self._root, scopes=outside, exempt=exempt, packages=packages
        )

    def patterns(self, layout: Layout, state_dir: str, resolver: Resolver) -> Iterator[Pattern]:
        """Each has as its text the words that say what it is."""
        yield from (tree(path, what) for path, what in self._own_files(state_dir))
        trusted = [tree(path, what) for path, what in self._trusted(layout)]
        trusted += self._placed(text for p in self._profiles for text in p.protected)
        for pattern in trusted:
            path = base_of(pattern)
            if not (self._is_left_to_broker(pattern, resolver) or is_device(path)):
                yield pattern
        for link in self._links(trusted, resolver):
            if not is_device(link):
                yield tree(link, f"the target of {link}")

    def hidden(self) -> Iterator[Pattern]:
        """Only what exists, since one hidden path in HOME sends the run's reads to the broker."""
        for pattern in self._placed(text for p in self._profiles for text in p.hidden):
            yield from (tree(path, pattern.text) for path in _existing(pattern))

    def _own_files(self, state_dir: str) -> Iterator[tuple[str, str]]:
        policy = self._policy
        for root in dict.fromkeys((self._root, policy.root)):
            yield f"{root}/{os.path.basename(policy.path)}", "the policy"
            yield f"{root}/.seisin", "the state folder"
        yield state_dir, "the state folder"
        for path in installation():
            yield path, "seisin-linux's installation"
        for scheme, provider in policy.providers:
            words = [word if "{ref}" not in word else "" for word in provider.command]
            for path in named_files(words, policy.root, self._home):
                yield path, f"the key provider {scheme}"

    def _trusted(self, layout: Layout) -> Iterator[tuple[str, str]]:
        for root in dict.fromkeys((self._root, self._policy.root)):
            yield f"{root}/{REPOSITORY_FOLDER}", "profiles"
        yield f"{self._home}/{USER_FOLDER}", "profiles"
        for path in layout.trusted:
            yield path, "git's hooks and configuration"
        for top in layout.trees:
            yield from ((f"{top}/{name}", name) for name in (".gitmodules", *self.names.names))
            if not os.path.isdir(f"{top}/.git"):  # as a folder it holds git's data, too
                yield f"{top}/.git", ".git"

    def _is_left_to_broker(self, pattern: Pattern, resolver: Resolver) -> bool:
        """A mark on `.github/hooks` would cost the territory `.github/**` its Landlock rule."""
        name, path = pattern.text, base_of(pattern)
        nested = "/" in name and name in self._loaded and path == f"{self._root}/{name}"
        return nested and not resolver.follow(path)[1]

    def _placed(self, texts: Iterable[str]) -> Iterator[Pattern]:
        """An unconfined start may lack the variable that moves a folder, so both places count."""
        environments: tuple[Mapping[str, str], ...] = (os.environ, {})
        for text in texts:
            try:
                yield from {place(text, self._root, self._home, each) for each in environments}
            except ValueError as error:
                raise Refusal(f"`{printable(text)}`: {error}", "leave out the `..`") from None

    def _links(self, trusted: list[Pattern], resolver: Resolver) -> Iterator[str]:
        matches = (path for p in trusted if not p.is_tree for path in _existing(p))
        yield from filter(os.path.islink, matches)
        folders = (resolver.follow(base_of(p))[0] for p in trusted if p.is_tree)
        stores = self._placed(text for profile in self._profiles for text in profile.unsearched)
        unsearched = {resolver.follow(base_of(pattern))[0] for pattern in stores}
        yield from links_in(
            filter(os.path.isdir, folders), self._root, unsearched, self.names.packages
        )


def _existing(pattern: Pattern) -> list[str]:
    """A path, or the matches of a wildcard in its last name."""
    base = base_of(pattern)
    if pattern.is_tree:
        return [base] if os.path.lexists(base) else []
    try:
        names = os.listdir(base) if len(pattern.rest) == 1 else []
    except OSError:
        return []
    return [f"{base}/{name}" for name in names if name_matches(pattern.rest[0], name)]


def is_device(path: str) -> bool:
    """People switch a setting off by pointing it at /dev/null, which must stay writable."""
    try:
        return stat.S_ISCHR(os.stat(path).st_mode)
    except OSError:
        return False


def installation() -> list[str]:
    """All that this program is made of, its interpreter included."""
    paths = [PACKAGE, SHIPPED, sys.executable, os.path.dirname(os.__file__)]
    paths += (entry for entry in sys.path if entry.endswith(("site-packages", "dist-packages")))
    if sys.prefix != sys.base_prefix:
        paths += (f"{sys.prefix}/{name}" for name in ("bin", "lib", "pyvenv.cfg"))
    return paths
