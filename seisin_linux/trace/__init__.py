"""Tracers: kernel records in, denials out."""
