"""Topic coherence and topic similarity."""
