"""opencode 2, which shares its command's name and its folders with opencode 1, but no interface.

It is a client and a server, and a launch starts a private one. `plugin.js` carries that server's
events to the run's control socket. `logins` and `login.js` keep a role's copy of the logins in
step with the user's own.
"""
