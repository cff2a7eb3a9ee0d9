"""What coding agents are told, and one adapter for each."""
