"""The environment that leads a run's programs to its proxy."""

import os
from collections.abc import Mapping

from ...policy.rules.verdict import Rules
from . import jvm, ssh
from .launchers import find_program

# A client reaches a loopback port directly, and the broker decides.
_DIRECT = "localhost,127.0.0.1,::1"
_NODE_PRELOAD = os.path.join(os.path.dirname(__file__), "node-fetch.cjs")


def lead_to_proxy(env: Mapping[str, str], port: int, rules: Rules, folder: str) -> dict[str, str]:
    """Write launchers in the run's `folder`, and return what changes in its environment."""
    # ALL_PROXY is HTTP too: some clients fail at start on a SOCKS URL, for want of a library.
    url = f"http://127.0.0.1:{port}"
    variables = {"http_proxy": url, "https_proxy": url, "all_proxy": url, "no_proxy": _DIRECT}
    variables |= {name.upper(): value for name, value in variables.items()}
    variables |= {"YARN_HTTP_PROXY": url, "YARN_HTTPS_PROXY": url}  # all that Yarn 2 and later read
    preload = _NODE_PRELOAD.replace("\\", "\\\\").replace('"', '\\"')
    variables["NODE_USE_ENV_PROXY"] = "1"
    for name, options in {
        "NODE_OPTIONS": f'--require "{preload}"',
        **jvm.options(port, folder),
    }.items():
        variables[name] = f"{options} {env.get(name, '')}".rstrip()

    path, own = env["PATH"].split(":"), f"{folder}/bin"
    toolchains = [f"{each}/bin" for each in rules.context.toolchain]
    java, client = find_program("java", path), find_program("ssh", path)
    if java:
        jvm.write_launcher(java, port, folder)
    if client:
        ssh.write_launcher(client, port, rules, folder)
        # A login shell may reset PATH. core.sshCommand and GIT_SSH_COMMAND still come first.
        variables["GIT_SSH"] = env.get("GIT_SSH", f"{own}/ssh")
    if any(os.path.dirname(found) in toolchains for found in (java, client) if found):
        variables["PATH"] = f"{own}:{env['PATH']}"  # a toolchain would come before the launcher
    return variables
