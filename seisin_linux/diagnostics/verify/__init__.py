"""`check --verify`: try the rules of a role in a real run."""
