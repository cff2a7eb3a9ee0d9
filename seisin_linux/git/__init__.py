"""Git that knows territories: `commit = "own"`.

The role is a client, and its supervisor is a server that checks what it receives.

The repository's own git folder is shut to the role. It works in a *view* instead: a git folder of
its own, which borrows the repository's objects, holds a copy of its refs, and is a sparse checkout
of the territory. Whatever git does there harms nobody.

The `git` on the run's PATH is a *wrapper*. Before each command it brings the view up to date, and
after it, it asks for the changed branches and tags to be *published*. The wrapper and the view are
conveniences, and nothing in them is trusted. Only `check` writes to the repository.
"""
