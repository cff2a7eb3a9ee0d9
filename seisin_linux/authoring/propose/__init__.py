"""Propose a policy from what a repository already says, or from observed runs."""
