"""Find the secrets that roles can read: the work behind `scan`, and behind `init`'s `hide`.

`shapes` says what in a text looks like a secret, by the rules of detect-secrets. `files` walks the
repository, and `exposed` asks the verdict who reads each file. No secret leaves `shapes`: a match
is only a line and the name of a rule. Nothing is checked against a service.
"""
