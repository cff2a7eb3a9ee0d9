"""Propose a first policy for a repository: the work behind `init`.

A `Survey` lists the repository's files, and `find_projects` says which tool builds which folder.
Each source of roles (subagents, CODEOWNERS, workspaces, folders) turns those into a `Proposal`
that has only roles and territories, and one of them is chosen. `propose` then adds what a
day's work needs: profiles, test commands, lock files, generated paths and hosts. `render` writes
the result as commented TOML.

Nothing here runs a repository's code or opens a connection. Its files are read as data, and the
user's tools are asked about their settings from outside it.
"""

from enum import StrEnum


class RoleSource(StrEnum):
    """Where roles can come from, in the order of preference."""

    AGENTS = "agents"
    CODEOWNERS = "codeowners"
    WORKSPACES = "workspaces"
    FOLDERS = "folders"
