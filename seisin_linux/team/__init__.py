"""`team`: starts roles unattended, on tasks and on each other's handoffs.

The team is an ordinary process outside every sandbox, and all that it starts is an ordinary
`seisin-linux run`. So no role gains another's rights.

The `ledger` holds every job, and is saved before anything starts; a killed team picks up from it.
Several times a second, `loop` looks at the runs and the handoffs, and asks `dispatch`, which is
pure, what each idle role should do next. `launcher` starts that run with a text from `prompts`.
When a role has nothing left to do or to wait for, `proof` judges its change against the owners'
real fixes. `summary` says how it all ended.
"""
