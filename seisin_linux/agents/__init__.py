"""Everything that is particular to coding agents. None of it enforces anything.

The kernel holds an agent to its role. This package lets the agent know that role: `launch` adds
our hooks and MCP server to its command, the hooks carry each event to the run's control socket,
and `wording` writes the answer, such as who owns a file that was just denied. `wire` puts the same
hooks in the agent's own settings, for when another program starts it.

An agent is one profile, `profiles/agents/NAME.toml`, and one folder here of the same name:

    NAME/adapter.py   ADAPTER: turns its events into `HookEvent`, and our answers into its format
    NAME/program.py   PROGRAM: its headless command and its tools, for a `scripted_model` to drive
    NAME/meter.py     METER: reads tool calls and tokens from its output, for trials

The modules `adapter`, `program` and `meter` beside this file say what each must do. No other
source file lists the agents.
"""
