"""Commands that look at a policy or a machine: `check`, `check --verify`, `doctor`, `demo`, `ps`.

Each returns a value that `cli` renders. Where a claim can be tried in a real run, it is tried.
"""
