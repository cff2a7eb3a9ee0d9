"""Keys that stay outside a run, and rules for single requests. Only a run that has some loads this.

The run holds a stand-in for each key (`stand_ins`). Its proxy hands `interceptor` each tunnel to a
host that `inject_hosts` or `requests` names. That opens the TLS with a certificate from the run's
own `authority`, and verifies the real server against `roots`. `channel` moves the bytes, and
`conversation` parses each message and writes it anew, with the key on the way out and the stand-in
on the way back. `checks` says which requests are denied, and `frames` follows a WebSocket.
"""
