"""Prefect tasks. Each wraps a plain function of the library or the pipeline."""

import sematopic.integrations  # noqa: F401  Disables telemetry before Prefect is imported.
