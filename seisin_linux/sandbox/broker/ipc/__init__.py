"""Handlers for the calls that reach other processes: sockets and signals.

`sockets` decides which kinds of socket a run can make. `connections` handles connect, bind and
listen, and passes Unix sockets on to `unix`. `signals` keeps signals inside the run.
"""
