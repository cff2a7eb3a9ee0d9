"""Helps a person write a policy and keep it right. Nothing here can give a run a permission.

`propose/` makes a first policy from a repository, and `observations` proposes additions from what
observed runs wrote. `edit` adds to a policy's file and leaves the rest of it as it was. `lint`
finds entries that do less than they seem to, and `overview` finds paths that two roles own, or
none; `check` prints both. `overlap` tells whether two patterns cover a common path.
"""
