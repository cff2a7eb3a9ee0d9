"""A role sandbox for coding agents on Linux."""

__version__ = "0.1.0"
