"""Makes the kernel enforce a role's rules.

`plan` decides what each mechanism will do on this kernel. `floor` is the Landlock ruleset, which
never grants more than the policy. `seccomp` traps the calls that need a finer answer, and `broker`
gives it. `proxy` carries connections to listed hosts, and `keys` hands a role its secrets.
"""
