"""The data structures that stages exchange."""
