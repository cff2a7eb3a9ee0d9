"""From the text of `seisin.toml` to a `Policy`, or to a refusal with a line and a fix.

Start with `load`. It reads the top-level tables, and leaves `[roles]` to `roles`. Each value is
taken out through `table` and checked by a reader in `fields`.
"""
