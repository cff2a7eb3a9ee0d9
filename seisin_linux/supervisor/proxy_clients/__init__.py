"""Send a run's programs to its proxy, so that they reach a listed host with no set-up.

Most programs follow `http_proxy` and its kin, which `variables` sets. Node gets a preloaded script.
ssh and the JVM read no such variable, so each gets a launcher: a shell script of the same name,
early on the run's PATH, that starts the real program with its own options for a proxy.
Where the proxy opens TLS, `trust` has them accept its certificate.

Nothing here gives a permission. A program that avoids all of it is denied its direct connection.
"""
