"""Helps a person write a policy."""
