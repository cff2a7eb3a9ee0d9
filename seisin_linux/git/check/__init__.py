"""The check before a ref moves. This package is trusted: a bug here can give a permission.

`publication.publish` takes a pack and a list of ref updates, both chosen by the role. It unpacks
the objects into a quarantine, has `judge` hold each update and each commit against the policy, and
lets `landing` move the refs and the index together. It never opens the role's view, and the git
that it runs starts no hook and no filter or merge driver that a role could have written.
"""
