"""What a run changed in the repository, and how to take it back.

The broker tells a hook of each write just before it happens. The hook (`hook`, native/keep.c)
notes what the path held, and keeps the content of a file that is about to be rewritten or removed.
So a launch walks nothing, and the cost follows the size of the change.

Each run has one *record* in the `store`, which no role can read. While the run lasts, `settling`
notes how it leaves each file, so that an edit by somebody else can be told from its own. At its
end `finishing` turns the notes into *entries*: one for each path, with its state before and after.
`listing` and `patch` show entries. `undo` checks them against the disk, and `restoring` writes the
earlier states back, under a record of its own, which is why an undo can be undone.

Nothing here gives a permission. A path is noted only after the broker has allowed the write, and
`undo` writes only to noted paths.
"""
