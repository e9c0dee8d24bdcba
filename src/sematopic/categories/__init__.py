"""Supervision: seeds, given categories, corrections, calibration and review."""
