"""Workspace operations that the command line calls."""
