"""The control socket, through which a run asks its supervisor.

Hooks, the MCP server, `whose`, `explain` and `handoff` all use `client` from inside the run. In the
supervisor, `server` passes an agent's events to `hooks` and all else to `questions`. It explains
and records; no answer from here changes what the kernel allows.
"""
