"""Reads what a repository holds: its files, its workspaces, and the tool that builds each part."""
