"""The order of the stages in a fit."""
