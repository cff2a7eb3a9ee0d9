"""ssh reaches a proxy through a ProxyCommand.

The launcher gives it a configuration that includes the user's and the system's, and names `tunnel`
last. ssh keeps the first value of each setting, so a user's ProxyJump still holds, and it is the
jump host that is reached through the proxy.
"""

import os
import pwd
import shlex
import sys
from contextlib import suppress

from ...policy.rules.verdict import Rules
from .launchers import write_file, write_script

_TUNNEL = os.path.join(os.path.dirname(__file__), "tunnel.py")
# Both would write in ~/.ssh, and a shared connection would belong to a process outside the run.
_FIRST = "ControlPath none\nUpdateHostKeys no\n"
# ssh puts the host into a shell command as it is, so a name with a quote in it gets none.
_LAST = """\
Host * "!*'*"
    ProxyUseFdpass yes
    ProxyCommand {command} '%h' %p
"""
# `-F /dev/null` is a common way to choose a key. It should drop the user's settings, not ours.
_LAUNCHER = """\
before=
for word do
    shift
    case "$before $word" in "-F /dev/null" | "-F none") word={bare} ;; esac
    before=$word
    set -- "$@" "$word"
done
exec {ssh} -F {whole} "$@\""""


def write_launcher(ssh: str, port: int, rules: Rules, folder: str) -> None:
    command = shlex.join([sys.executable, "-ISB", _TUNNEL, str(port)])
    last = _LAST.format(command=command.replace("%", "%%"))
    included = "".join(f'Include "{path}"\n' for path in _readable_settings(rules))
    whole, bare = f"{folder}/ssh_config", f"{folder}/ssh_config.bare"
    write_file(whole, _FIRST + included + last)
    write_file(bare, _FIRST + last)
    script = _LAUNCHER.format(
        ssh=shlex.quote(ssh), whole=shlex.quote(whole), bare=shlex.quote(bare)
    )
    write_script(f"{folder}/bin/ssh", script)


def _readable_settings(rules: Rules) -> list[str]:
    """To ssh, an included file that is hidden would be a fatal error."""
    paths = ["/etc/ssh/ssh_config"]
    with suppress(KeyError):  # ssh ignores HOME
        paths.insert(0, f"{pwd.getpwuid(os.getuid()).pw_dir}/.ssh/config")
    return [
        path
        for path in paths
        if os.access(path, os.R_OK) and rules.judge("read", os.path.realpath(path)).allowed
    ]
