"""One run's life, and the only place that wires the other packages together.

`run` loads the tracer and drops privileges. `session` reads the policy and prepares the sandbox,
and `lifecycle` starts the command and waits. Meanwhile `services` runs the broker, the proxy, the
control socket and the `recorder`, which names each denial's owner and journals it.
"""
