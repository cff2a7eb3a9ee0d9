"""Reads a role's source code, to see what it does with values from other roles' files.

`syntax` parses, `imports` and `scopes` resolve names, `flow` follows the values, and `comparison`
sets what is done with them before the change against what is done after it. Only the confined
`worker` imports any of this.
"""
