"""Mentions: the passages of a text, each with its topic, character span and sentiment."""
