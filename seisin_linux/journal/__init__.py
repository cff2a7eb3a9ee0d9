"""The journal: every run's start, events and end, in one SQLite file with a hash chain.

A run's `writer` adds rows; what it has not yet committed is its `backlog`. `query` reads events and
runs, or follows them, and `coverage` says what such a list cannot show. `cache` carries sums
forward. `verify` checks the chain, `prune` cuts its oldest rows, and `export` turns events into
other systems' formats.

Many processes share the file, and a person may remove or lock it at any time. So nobody keeps a
connection while idle, and a writer checks before each commit that its last row is still there.
`faults` holds what is needed only when something has gone wrong.
"""
