"""opencode.

It has plugins in place of hooks: `plugin.js` carries its events to the run's control socket, and
`login.js` a renewed login, which the supervisor saves.
"""
