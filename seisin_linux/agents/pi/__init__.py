"""pi, the coding agent.

It has extensions in place of hooks, given by `-e` for one launch: `plugin.js` carries its events
to the run's control socket, and `login.js` a renewed login, which the supervisor saves.
"""
