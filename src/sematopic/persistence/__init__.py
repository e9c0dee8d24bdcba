"""Saved models: serialization, storage and format migrations."""
