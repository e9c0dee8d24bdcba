"""Adapters for DVC, Great Expectations, MLflow, Prefect and webhooks.

Importing this package disables the libraries' telemetry. Each library reads its variable on import.
"""

import os

_TELEMETRY_VARIABLES = {
    "DO_NOT_TRACK": "1",
    "DVC_NO_ANALYTICS": "1",
    "GX_ANALYTICS_ENABLED": "false",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
}

for _name, _value in _TELEMETRY_VARIABLES.items():
    os.environ.setdefault(_name, _value)
