"""Reads a role's source code, to see what it does with values from other roles' files.

`syntax` parses, `imports` and `scopes` resolve names, `flow` follows the values, and `analysis`
compares what is done with them before and after the change.
"""
