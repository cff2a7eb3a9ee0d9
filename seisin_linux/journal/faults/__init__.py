"""What happens when the journal cannot be used.

`refusals` turns an error into a cause and a fix, and `locks` finds the process that is in the way.
Meanwhile a run keeps its events in a `spool` file, which a later run moves into the journal.
"""
