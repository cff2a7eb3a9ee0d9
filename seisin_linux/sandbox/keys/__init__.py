"""A role's secrets: read from key files or providers, handed to the run, and masked in its output.

The supervisor reads them unconfined, so `exposure` first rules out any source that a role could
have changed.
"""
