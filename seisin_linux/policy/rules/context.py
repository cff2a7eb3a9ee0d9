"""Facts about the place where a policy applies, gathered once so that verdicts can be pure."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from hashlib import sha256
from itertools import islice, product

from ...base.errors import Refusal
from ...base.text import printable
from ...base.variables import RUN_ID
from . import profiles
from .git import git_layout
from .git.main_checkout import main_root
from .hiding import MAX_MATCHES, existing_matches, with_contents
from .marks import Mark, Marked, MarkKind
from .model import Entry, Policy, Role
from .paths import Resolver, base_of, moved, place, within
from .patterns import Pattern, parse_pattern, split, tree
from .profiles import Profile
from .protected import Protection, installation, is_device
from .verdict import Context, Rules

CREDENTIALS = (
    *(".ssh", ".aws", ".gnupg", ".kube", ".docker", ".config"),
    *(".npmrc", ".netrc", ".git-credentials", ".config/git/credentials"),
)
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


def state_dir_for(root: str, given: str | None) -> str:
    return os.path.realpath(given or os.path.join(main_root(root), ".seisin"))


def runtime_dir() -> str:
    """Holds each run's private folder. It is outside scratch, HOME and every repository."""
    chosen = os.environ.get("SEISIN_RUNTIME_DIR")
    if not chosen and RUN_ID in os.environ and "TMPDIR" in os.environ:
        chosen = f"{os.environ['TMPDIR']}/runs"  # inside a run, the usual folder is sealed
    return os.path.realpath(chosen or usual_runtime_dir())


def usual_runtime_dir() -> str:
    # Not XDG_RUNTIME_DIR: all of a user's runs must agree on the folder to hide from each other.
    return f"/var/tmp/seisin-linux-{os.geteuid()}"


def locate(path: str, cwd: str | None = None) -> str:
    return os.path.realpath(os.path.join(cwd, path) if cwd else path)


def role_named(policy: Policy, name: str) -> Role:
    if name not in policy.roles:
        fix = _suggest(name, list(policy.roles), "add it to the policy")
        raise Refusal(f"there is no role `{printable(name)}`", fix, file=policy.path)
    return policy.roles[name]


def _suggest(word: str, choices: Sequence[str], otherwise: str) -> str:
    from ...base.spelling import likely

    if near := likely(word, choices):
        return f"did you mean `{near}`?"
    return f"use one of {', '.join(choices[:20])}, or {otherwise}" if choices else otherwise


def rules_for(
    policy: Policy,
    role: str | None,
    *,
    state_dir: str | None = None,
    agent: str | None = None,
    variables: Mapping[str, str] | None = None,
    only: Sequence[str] = (),
    deny: Sequence[str] = (),
    run_folder: str | None = None,
    worktree: str | None = None,
) -> Rules:
    """The rules of one role here and now. With no role, they still know each path's owners.

    `worktree` is the root's counterpart in a role's own worktree. Territories then lie there, while
    profiles, keys and the state folder stay those of the main checkout."""
    own = Role("") if role is None else role_named(policy, role)
    state_dir = state_dir_for(policy.root, state_dir)
    survey = _Survey(policy, own, state_dir, variables or {}, worktree or policy.root)
    chosen = survey.profiles(agent)
    survey.guard(chosen)
    survey.hide(run_folder)
    survey.hide_by_pattern()
    survey.grant(chosen)
    for kind, texts in ((MarkKind.ONLY, only), (MarkKind.DENY, deny)):
        for text in texts:
            survey.marks += ((each, Mark(kind)) for each in survey.place(text).with_side_files())
    return Rules(policy, own, survey.context(chosen), chosen)


def fill(text: str, variables: Mapping[str, str], missing: list[str]) -> str:
    """Put in each `$NAME` and `${NAME}`, and note the names that have no value."""

    def value(found: re.Match[str]) -> str:
        name = found[1] or found[2]
        if name not in variables:
            missing.append(name)
        return variables.get(name, "")

    return re.sub(r"\$(?:([A-Za-z_]\w*)|\{(\w+)\})", value, text) if "$" in text else text


class _Survey:
    def __init__(
        self, policy: Policy, role: Role, state_dir: str, variables: Mapping[str, str], root: str
    ):
        self.policy, self.role, self.state_dir = policy, role, state_dir
        self.root = root
        self.worktrees = git_layout.worktrees_of(policy.root)
        self.resolver = Resolver()
        self.home = self.resolver.follow(os.path.abspath(os.path.expanduser("~")))[0]
        self.variables = {"TMPDIR": os.environ.get("TMPDIR") or "/tmp", **variables}
        self.marks: list[Marked] = []
        self.unfilled: list[Entry] = []
        self.granted: list[Pattern] = []
        self._open_to_roles: list[Pattern] | None = None
        self.role_home: str | None = None
        self.own_home = None
        if policy.isolate == "home" and role.name:
            self.own_home = self.role_home = self._home_of_role()

    def _home_of_role(self) -> str:
        name = sha256(os.fsencode(self.policy.root)).hexdigest()[:16]
        return f"{runtime_dir()}/.homes/{name}-{self.role.name}"

    def place(self, text: str, line: int = 0, home: str | None = None) -> Pattern:
        try:
            return place(text, self.root, home or self.home, os.environ, line)
        except ValueError as error:
            raise Refusal(f"`{printable(text)}`: {error}", "leave out the `..`") from None

    def filled(self, entries: Iterable[Entry]) -> Iterable[Entry]:
        for entry in entries:
            missing: list[str] = []
            text = fill(entry.text, self.variables, missing)
            self.unfilled += (Entry(name, entry.line) for name in missing)
            if text and not missing:
                yield Entry(text, entry.line)

    def shut(self, pattern: Pattern, kind: MarkKind) -> None:
        """Mark a path where it really is, and protect each symlink on the way to it."""
        real, links = self.resolver.follow(base_of(pattern))
        self.marks.append((moved(pattern, real), Mark(kind)))
        self.marks += (
            (tree(k, pattern.text, pattern.line), Mark(MarkKind.PROTECTED)) for k in links
        )

    def profiles(self, agent: str | None) -> tuple[Profile, ...]:
        chosen = [profiles.baseline()]
        for name, line in self.role.profiles:
            profile = profiles.find_profile(name, self.policy.root, self.home)
            if profile is None:
                names = profiles.profile_names(self.policy.root, self.home)
                fix = _suggest(name, names, f"write {profiles.REPOSITORY_FOLDER}/NAME.toml")
                cause = f"there is no profile `{printable(name)}`"
                raise Refusal(cause, fix, file=self.policy.path, line=line)
            chosen.append(profile)
        if agent:
            agents = profiles.agent_profiles()
            if agent not in agents:
                fix = _suggest(agent, list(agents), "none")
                raise Refusal(f"there is no agent `{printable(agent)}`", fix)
            chosen.append(agents[agent])
        uses_home = any(profiles.ROLE_HOME in text for p in chosen for _, text in p.set)
        if uses_home or any(profile.borrows for profile in chosen):
            self.role_home = self._home_of_role()
        return tuple(chosen)

    def guard(self, chosen: Sequence[Profile]) -> None:
        layout = git_layout.read_layout(self.root, self.home)
        every = list(dict.fromkeys((*chosen, *profiles.trusting_programs())))
        protection = Protection(self.policy, self.role, self.root, self.home, every)
        self.protected_names = protection.names
        for pattern in protection.patterns(layout, self.state_dir, self.resolver):
            self.shut(pattern, MarkKind.PROTECTED)
        for pattern in protection.hidden():
            self.shut(pattern, MarkKind.HIDDEN)
        for folder in (f"{each}/.git" for each in layout.trees):
            if os.path.isdir(folder):
                self.shut(tree(folder, "git's folder"), MarkKind.GIT_FOLDER)
        for folder in layout.folders:
            self.marks.append((tree(folder, "git's folder"), Mark(MarkKind.GIT_FOLDER)))
            for kind, texts in (
                (MarkKind.GIT_DATA, git_layout.DATA),
                (MarkKind.PROTECTED, git_layout.SHUT_IN_DATA),
            ):
                self.marks += ((parse_pattern(t).anchored(folder), Mark(kind)) for t in texts)
        self.checkouts = layout.checkouts
        if self.role.commit == "own":
            views = (tree(each.view(self.role.name), "its view of git") for each in self.checkouts)
            self.marks += ((view, Mark(MarkKind.OWN_SPACE)) for view in views)
        self._hide_in_other_worktrees(layout)
        if self.policy.generated:
            from .generated import generated_marks

            self.marks += generated_marks(self.policy.generated, self.root, layout.trees)

    def _hide_in_other_worktrees(self, layout: git_layout.Layout) -> None:
        """What is private or a key in one checkout is so in each that --worktree has made."""
        tops = [top for top in layout.trees if os.path.dirname(top) == self.worktrees.folder]
        self.roots = [self.policy.root, *map(self.worktrees.root_in, tops)]
        for root in self.roots:
            for order, role in enumerate(self.policy.roles.values()):
                if root != self.root and role.name != self.role.name:
                    mark = Mark(MarkKind.PRIVATE, role.name, order)
                    self.marks += ((pattern.anchored(root), mark) for pattern in role.private)
            for text, line in self.policy.key_dirs if root != self.policy.root else ():
                if within(path := os.path.normpath(os.path.join(root, text)), root):
                    self.shut(tree(path, text, line), MarkKind.KEY)

    def hide(self, run_folder: str | None) -> None:
        nested = RUN_ID in os.environ  # the outer run has sealed the usual folder
        for folder in {runtime_dir(), runtime_dir() if nested else usual_runtime_dir()}:
            self.shut(tree(folder, "the folders of runs"), MarkKind.SEALED)
        if run_folder:
            self.marks.append((tree(run_folder), Mark(MarkKind.OWN_RUN)))
            self.marks.append((tree(f"{run_folder}/tmp", "$TMPDIR"), Mark(MarkKind.OWN_SPACE)))
        if self.role_home:
            text = "$HOME/" if self.own_home else f"{profiles.ROLE_HOME}/"
            self.marks.append((tree(self.role_home, text), Mark(MarkKind.OWN_SPACE)))
        if self.policy.isolate != "none":
            for name in CREDENTIALS:
                self.shut(tree(f"{self.home}/{name}", f"~/{name}"), MarkKind.HIDDEN)
            # git dies if it cannot read its settings. Its logins have a file of their own there.
            settings = self.resolver.follow(f"{self.home}/.config")[0]
            self.marks.append((tree(f"{settings}/git"), Mark(MarkKind.READABLE)))
        folders = [tree(self._literal(t), t, line) for t, line in self.policy.key_dirs]
        for pattern in folders:
            self.shut(pattern, MarkKind.KEY)
            for path in _links_in(base_of(pattern)):
                self.shut(moved(pattern, path), MarkKind.KEY)
        for order, role in enumerate(self.policy.roles.values()):
            for text, line in role.keys:
                if "://" not in text:
                    for path in self._key_files(text, map(base_of, folders)):
                        self.marks.append(
                            (tree(path, text, line), Mark(MarkKind.OWN_KEY, role.name, order))
                        )
                elif found := re.match(r"(?:\w+=)?file://([^#]*)", text):
                    source = tree(self.resolver.follow(self._literal(found[1]))[0], text, line)
                    self.shut(tree(self._literal(found[1]), text, line), MarkKind.KEY)
                    self.marks.append((source, Mark(MarkKind.KEY_SOURCE, role.name, order)))

    def hide_by_pattern(self) -> None:
        if not self.policy.hide:
            return
        roots = dict.fromkeys((self.root, *self.roots, main_root(self.policy.root)))
        others = [root for root in self._possible_worktrees() if root not in roots]
        patterns, elsewhere = (
            [with_contents(p).anchored(root) for p in self.policy.hide for root in each]
            for each in (roots, others)
        )
        own = self._hold_hidden_keys([*patterns, *elsewhere], [*roots, *others])
        wild = [pattern for pattern in patterns if not pattern.is_tree]
        self.marks += ((pattern, Mark(MarkKind.SECRET_NAME)) for pattern in (*wild, *elsewhere))
        found = [(base_of(pattern), pattern) for pattern in patterns if pattern.is_tree]
        if wild and self.role.name:  # without a role nothing is launched, so the search is spared
            matches = existing_matches(wild, self.protected_names.packages, {self.state_dir})
            found += islice(matches, MAX_MATCHES + 1)
        if len(found) > MAX_MATCHES:
            cause = f"runtime.hide matches more than the limit of {MAX_MATCHES:,} files"
            fix = "hide their folder instead, or narrow the pattern"
            raise Refusal(cause, fix, file=self.policy.path, line=found[-1][1].line)
        for path, pattern in found:
            # People switch a `.env` off by pointing it at /dev/null.
            if path not in own and not is_device(path):
                self.shut(tree(path, pattern.text, pattern.line), MarkKind.SECRET)

    def _possible_worktrees(self) -> Iterable[str]:
        """The root in each linked worktree, and in each that --worktree may yet make. People copy
        their `.env` there. The broker guards these, so that no launch has to walk them all."""
        tops = [top for c in self.checkouts[:1] for top in git_layout.linked_worktrees(c.common)]
        roles = (role for role in self.policy.roles.values() if role.commit == "own")
        tops += (f"{self.worktrees.folder}/{role.name}" for role in roles)
        return dict.fromkeys(os.path.realpath(self.worktrees.root_in(top)) for top in tops)

    def _hold_hidden_keys(self, patterns: Sequence[Pattern], roots: Iterable[str]) -> set[str]:
        """Returns this role's. No link is followed, as the holder may have made it."""
        own = set()
        for order, role in enumerate(self.policy.roles.values()):
            for (text, line), root in product(role.keys, roots):
                key = tree(os.path.normpath(os.path.join(root, text)), text, line)
                if "://" not in text and any(pattern.covers(key.prefix) for pattern in patterns):
                    self.marks.append((key, Mark(MarkKind.OWN_KEY, role.name, order)))
                    if role is self.role and not self.resolver.follow(base_of(key))[1]:
                        own.add(base_of(key))
        return own

    def _literal(self, text: str) -> str:
        path = self.home + text[1:] if text[:2] in ("~", "~/") else text
        return os.path.join(self.policy.root, path)

    def _key_files(self, name: str, folders: Iterable[str]) -> Iterable[str]:
        """A key is named from its folder, or with its folder."""
        for folder in folders:
            for path in map(os.path.normpath, (os.path.join(folder, name), self._literal(name))):
                if within(path, os.path.normpath(folder)):
                    yield self.resolver.follow(path)[0]

    def grant(self, chosen: Sequence[Profile]) -> None:
        wanted: list[tuple[Pattern, MarkKind]] = []
        for profile in chosen:
            lists = [(MarkKind.PROFILE, profile.writes), (MarkKind.DEVICE, profile.devices)]
            lists += [(MarkKind.READABLE, profile.reads)]
            lists += [(MarkKind.SCRATCH, profile.scratch)] if self.policy.scratch is None else []
            wanted += ((self.place(t, 0, self.own_home), kind) for kind, ts in lists for t in ts)
        scratch = self.filled(self.policy.scratch or ())
        wanted += ((self.place(text, line), MarkKind.SCRATCH) for text, line in scratch)
        wanted += ((tree(path), MarkKind.SCRATCH) for path in self._scratch_folders())
        reads = self.filled((*self.role.reads, *self.role.toolchain))
        wanted += ((self.place(text, line), MarkKind.READABLE) for text, line in reads)
        wanted += ((tree(path), MarkKind.READABLE) for path in (self.root, *installation()))
        self.granted = [p for p, kind in wanted if kind in (MarkKind.PROFILE, MarkKind.SCRATCH)]
        wanted += ((tree(path), MarkKind.READABLE) for path in self._profile_sockets(chosen))
        for pattern, kind in wanted:
            pattern = moved(pattern, self._trusted(base_of(pattern)))
            holes = () if kind == MarkKind.READABLE else self._holes(pattern)
            self.marks += ((each, Mark(kind, holes=holes)) for each in pattern.with_side_files())
        self.marks += ((p, Mark(MarkKind.PROFILE)) for c in chosen for p in self._linked_logins(c))

    def _linked_logins(self, profile: Profile) -> Iterable[Pattern]:
        """Where a login is a link, one agent replaces the link and another locks its target."""
        for text in profile.login:
            folder, name = os.path.split(base_of(pattern := self.place(text, 0, self.own_home)))
            if pattern.is_tree and os.path.islink(link := f"{self._trusted(folder)}/{name}"):
                yield tree(link, text)
                if f"{text}.lock" in profile.login:
                    yield tree(f"{self._trusted(link)}.lock", f"{text}.lock")

    def _scratch_folders(self) -> list[str]:
        """`runtime.scratch`, held to the Node tool's rules so that one policy serves both."""
        found = []
        for text, line in self.policy.scratch_folders:
            found.append(os.path.normpath(self._literal(text)))
            path = self._trusted(found[-1])
            others = {"the repository": self.root}
            for shared in self.filled(self.policy.scratch or ()):
                others[f"`{printable(shared.text)}`"] = self._trusted(
                    base_of(self.place(shared.text))
                )
            met = [
                what for what, other in others.items() if within(path, other) or within(other, path)
            ]
            if met or within(self.home, path):
                cause = (
                    f"`{printable(text)}` in runtime.scratch overlaps {met[0] if met else 'HOME'}"
                )
                fix = "name a folder of its own, such as ~/.cache/shop-tests"
                raise Refusal(cause, fix, file=self.policy.path, line=line)
        return found

    def _profile_sockets(self, chosen: Sequence[Profile]) -> list[str]:
        """One whose variable is not set would be the root itself, and is left out."""
        texts = (t.replace("$UID", str(os.geteuid())) for p in chosen for t in p.unix_sockets)
        return [path for text in texts if (path := base_of(self.place(text))) != self.root]

    def _trusted(self, path: str) -> str:
        """Follow the user's own symlinks, but none that a role could have planted."""
        real, links = self.resolver.follow(path)
        return path if any(map(self._may_be_planted, links)) else real

    def _may_be_planted(self, link: str) -> bool:
        names = split(link)
        if within(link, self.root) or within(link, runtime_dir()):
            return True
        if len(names) == 1:  # such as /bin, which every launch meets
            return False
        if any(p.anchored(self.root).covers(names) for p in self._territories()):
            return True
        # The broker lets no role make a link at the very top of a profile's grant.
        return any(p.covers(names) and p.prefix != names for p in self._all_grants())

    def _territories(self) -> Iterable[Pattern]:
        return (p for role in self.policy.roles.values() for p in (*role.writes, *role.private))

    def _all_grants(self) -> list[Pattern]:
        """What scratch and profiles let any role write, as it is named and where it really is."""
        if self._open_to_roles is None:
            names = {name for role in self.policy.roles.values() for name, _ in role.profiles}
            found = [profiles.find_profile(name, self.policy.root, self.home) for name in names]
            found += profiles.agent_profiles().values()
            named = [*self.granted, *(self.place(t) for p in found if p for t in p.writes)]
            real = (moved(p, self.resolver.follow(base_of(p))[0]) for p in named)
            self._open_to_roles = [*named, *real]
        return self._open_to_roles

    def _holes(self, pattern: Pattern) -> tuple[tuple[str, ...], ...]:
        """A grant above a checkout or HOME leaves out the whole branch that leads there."""
        size = len(pattern.prefix)
        home = split(self.home)
        roots = [split(self.root), split(self.policy.root)]
        if len(worktrees := split(self.worktrees.folder)) > size:
            roots.append(worktrees)
        holes = [
            root[: size + 1] for root in roots if root[:size] == pattern.prefix and pattern.is_tree
        ]
        if len(home) > size and home[:size] == pattern.prefix and pattern.is_tree:
            holes.append(home[: size + 1])
        return tuple(dict.fromkeys(holes))

    def context(self, chosen: Sequence[Profile]) -> Context:
        def placed(texts: Iterable[str]) -> Iterable[Pattern]:
            for pattern in (self.place(text, 0, self.own_home) for text in texts):
                yield moved(pattern, self._trusted(base_of(pattern)))

        hosts = [host for profile in chosen for host in profile.hosts]
        ports = {self._port(entry) for entry in self.filled(self.role.local_ports)}
        for name in (name for profile in chosen for name in profile.host_vars):
            host, port = _endpoint(os.environ.get(name, ""))
            if host in _LOOPBACK:
                ports.add(port)
            elif host:
                hosts.append(host)
        sockets = (
            text if text.startswith("@") else self._trusted(os.path.normpath(self._literal(text)))
            for text, _ in self.role.unix_sockets
        )
        toolchain = (base_of(self.place(text)) for text, _ in self.filled(self.role.toolchain))
        return Context(
            self.root,
            self.home,
            self.state_dir,
            marks=tuple(self.marks),
            harmless=tuple(placed(text for profile in chosen for text in profile.harmless)),
            logins=tuple(placed(text for profile in chosen for text in profile.login)),
            protected_names=self.protected_names,
            folders=(
                *map(base_of, placed(text for p in chosen for text in p.folders)),
                *map(self._trusted, self._scratch_folders()),
            ),
            hosts=tuple(hosts),
            ports=frozenset(ports),
            sockets=(*sockets, *map(self._trusted, self._profile_sockets(chosen))),
            toolchain=tuple(toolchain),
            role_home=self.role_home,
            own_home=self.own_home,
            unfilled=tuple(dict.fromkeys(self.unfilled)),
            checkouts=self.checkouts,
        )

    def _port(self, entry: Entry) -> int:
        text = entry.text
        if not (text.isascii() and text.isdigit() and len(text) < 6 and 0 < int(text) < 65536):
            cause, fix = f"`{printable(text)}` is not a port", "give a number from 1 to 65535"
            raise Refusal(cause, fix, file=self.policy.path, line=entry.line)
        return int(text)


def _links_in(folder: str) -> list[str]:
    try:
        with os.scandir(folder) as entries:
            return [entry.path for entry in entries if entry.is_symlink()]
    except OSError:
        return []


def _endpoint(url: str) -> tuple[str | None, int]:
    if not url:
        return None, 0
    from urllib.parse import urlsplit

    try:
        parts = urlsplit(url)
        return parts.hostname, parts.port or (80 if parts.scheme == "http" else 443)
    except ValueError:
        return None, 0
