"""Folders that a run's tools use in place of the person's own.

Some of what a tool keeps in HOME is run later without anyone asking for it: installed hooks, a
downloaded package manager, Gradle's init scripts. A profile sends the tool to a folder in the
role's own home instead. `borrowing` links into that folder what the person already has, to be read
and not written. `gpg` makes such a folder for one run, with public keys alone.

Nothing here gives a permission: what a link leads to is judged where it really is.
"""
