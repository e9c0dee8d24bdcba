"""The steps of a run as plain functions: plan, fit, commit and export. Prefect's tasks wrap them."""
