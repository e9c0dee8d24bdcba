"""Monitoring of a changing corpus: alerts, trends and effects of segments."""
