"""Checking the hash chain, signing its head, and pruning rows so that the rest still verifies."""
