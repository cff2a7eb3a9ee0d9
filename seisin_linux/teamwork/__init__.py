"""What happens after a denial.

A request asks a person for access: it is read from the journal, and `grants` answers it. A handoff
asks the file's owner to do the work. `store` keeps handoffs and decisions in `teamwork.db`.
"""
