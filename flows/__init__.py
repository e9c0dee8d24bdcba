"""Prefect flows: `create_revision.create_revision` and `analyze_stability.analyze_stability`."""

import sematopic.integrations  # noqa: F401  Disables telemetry before Prefect is imported.
