"""Reads a role's source code, to see what it does with values from other roles' files.

`syntax` and `nodes` parse. `imports`, `packages`, `routes` and `scopes` resolve names. `flow`
follows the values near the `focus`, and `comparison` sets what is done with them before the change
against what is done after it. `signs` holds what else gives a compensation away. Only the confined
`worker` imports any of this.
"""
