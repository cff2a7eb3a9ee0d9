"""The broker does for a run what the policy allows and Landlock cannot express.

Landlock grants whole folders; its ruleset is the *floor*. A policy also has wildcards, single files
and exceptions. So a seccomp filter stops each call that writes, and the broker, a thread of the
supervisor, answers it. See seccomp_unotify(2).

Follow one call. A role that may write `*.md` runs `echo hi > NOTES.md`:

1. The shell calls `openat(AT_FDCWD, "NOTES.md", O_WRONLY | O_CREAT | O_TRUNC)`. The filter
   (`sandbox/seccomp.py`) sees the flags, and the kernel puts the shell to sleep.
2. `loop.py` receives the call through `shortcut.py`. In a folder that the role may write whole, the
   C shortcut would answer at once. The root is no such folder, so Python gets a `Call` (`call.py`).
3. Its handler, in `opens.py`, copies the path from the shell's memory, once. `resolve.py` turns it
   into a `Place`: a descriptor of the folder, and the last name. From here on, the shell cannot
   change what the path means.
4. If the floor covered that place, the handler would *continue* the call: the kernel runs it, and
   Landlock allows it. It does not, so the handler asks `gate.py`, which asks the verdict function.
5. The verdict allows it. `Gate.begin` confirms that the shell still waits, and takes on its umask.
   The handler opens the file itself and adds the descriptor to the shell's table, and `loop.py`
   answers with its number. The shell wakes up as from any `openat`.

Had the verdict denied it, `Gate.deny_or_defer` would fail the call and report it; or, if eBPF is
watching, continue it, so that Landlock denies it and the kernel reports it.

The kernel reads the arguments of a continued call again, and the caller may have changed them by
then. So a call is continued only if it is *backed*: Landlock checks every form of it on this
kernel. `loop.py` enforces that, whatever a handler returns. chmod and its kin are never backed.

The other handlers are `entries.py` (mkdir, unlink), `moves.py` (rename, link), `metadata.py` (modes
and times) and `ipc/` (sockets and signals).
"""
