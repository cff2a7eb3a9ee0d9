"""The event record, its store and its exports."""
