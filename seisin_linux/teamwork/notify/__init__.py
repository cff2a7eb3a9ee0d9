"""`[notify]`: tells a person, by one POST, of what no agent can settle.

That is a new request, or a handoff that nobody will take. `webhook` finds the URL and posts to it,
`messages` words each one, and `announcer` sends each once, beside a run or a team.
"""
