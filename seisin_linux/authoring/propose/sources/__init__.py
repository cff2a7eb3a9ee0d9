"""Each source of roles makes a `Proposal` with roles and territories; `choice` picks one."""
