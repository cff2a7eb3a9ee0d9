"""The environment of a run: what profiles and the role list, and nothing else."""

from collections.abc import Mapping

from ..policy.rules.profiles import ROLE_HOME
from ..policy.rules.verdict import Rules

_DEFAULT_PATH = "/usr/local/bin:/usr/bin:/bin"


def environment_for(rules: Rules, outer: Mapping[str, str], folder: str) -> dict[str, str]:
    listed = [name for p in rules.profiles for name in (*p.env, *p.host_vars)]
    listed += rules.role.env
    prefixes = tuple(name[:-1] for name in listed if name.endswith("*"))
    env = {n: value for n, value in outer.items() if n in listed or n.startswith(prefixes)}
    env["TMPDIR"] = f"{folder}/tmp"
    if rules.context.own_home:
        env["HOME"] = rules.context.own_home
    for name, value in (setting for profile in rules.profiles for setting in profile.set):
        if name not in rules.role.env or name not in outer:  # what the policy passes in comes first
            value = value.replace(ROLE_HOME, rules.context.role_home or "")
            value = value.replace("$HOME", env.get("HOME", rules.context.home))
            env[name] = value.replace("$TMPDIR", env["TMPDIR"])
    toolchains = (f"{path}/bin" for path in rules.context.toolchain)
    env["PATH"] = ":".join([*toolchains, f"{folder}/bin", env.get("PATH", _DEFAULT_PATH)])
    return env
