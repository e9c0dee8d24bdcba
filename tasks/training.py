"""The task that runs a stage of a fit. `sematopic.training.fit` defines the stages and their order."""

from typing import Any

from prefect import task

from sematopic.integrations.prefect.executor import StageCall
from sematopic.integrations.redacted_errors import redact_errors


def _get_cache_key(_context: object, parameters: dict[str, Any]) -> str:
    return str(parameters["call"].cache_key)


@task(name="run stage", cache_key_fn=_get_cache_key, persist_result=True, result_serializer="json")
def run_stage(call: StageCall) -> str:
    """Run one stage, and return the digest under which the artifact store holds its result.

    `PrefectExecutor` renames each run after its stage, such as `search: cluster 3 of 12`.
    """
    with redact_errors():
        return call.compute_result()
