"""Settings, validated with pydantic."""
