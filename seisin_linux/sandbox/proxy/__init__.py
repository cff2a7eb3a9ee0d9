"""The proxy: a run's only way to another machine.

A run has no DNS and may dial no address outside loopback. Its programs ask this proxy, which runs
in the supervisor and listens on one loopback port.

`server` reads a client's request, in HTTP (`http`) or SOCKS5 (`socks`). `admission` asks the
policy's verdict about the name, resolves it once, asks again about each address, and dials one that
passes, itself or through the user's own proxy (`upstream`). `relay` then copies bytes both ways.
Only the hosts that get injected keys, or have `requests`, go through `sandbox.inject` instead.
"""
