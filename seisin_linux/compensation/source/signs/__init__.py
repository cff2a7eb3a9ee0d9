"""The signs of a compensation, apart from the acts that `uses` reads.

`replacements` finds patches and mocks, `likeness` copies, `clients` steps added around a request,
and `reworks` edited lines and tests. The rest say more about a rework that was found: `remarks` by
the change's comments, `mirrors` and `contracts` by the owner's code, and `shape` by the role's own.
"""
