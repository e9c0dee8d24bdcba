"""Updates: warm start from a parent revision, novelty detection and topic matching."""
