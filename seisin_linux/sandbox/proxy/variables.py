"""The variables that send a run's programs to its proxy."""

import os

# A client reaches a loopback port directly, and the broker decides.
_DIRECT = "localhost,127.0.0.1,::1"
_NODE_PRELOAD = os.path.join(os.path.dirname(__file__), "node-fetch.cjs")


def proxy_variables(port: int, node_options: str = "") -> dict[str, str]:
    """`node_options` is the NODE_OPTIONS that the run would have otherwise."""
    # ALL_PROXY is HTTP too: some clients fail at start on a SOCKS URL, for want of a library.
    url = f"http://127.0.0.1:{port}"
    variables = {"http_proxy": url, "https_proxy": url, "all_proxy": url, "no_proxy": _DIRECT}
    variables |= {name.upper(): value for name, value in variables.items()}
    preload = _NODE_PRELOAD.replace("\\", "\\\\").replace('"', '\\"')
    variables["NODE_USE_ENV_PROXY"] = "1"
    variables["NODE_OPTIONS"] = f'--require "{preload}" {node_options}'.rstrip()
    return variables
