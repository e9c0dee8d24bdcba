"""Stability analysis on perturbed corpora."""
