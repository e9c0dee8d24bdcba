"""The workspace directory: revisions, outputs and the quality gate."""
