import json
import os
import pickle
import pkgutil
import subprocess
import sys
import traceback
from importlib import import_module

import pytest

import sematopic.tasks
from sematopic.errors import InputError
from sematopic.integrations.prefect import parameters
from sematopic.integrations.redacted_errors import RedactedError, redact_errors, restore_errors


def test_every_task_module_defines_named_tasks():
    from prefect import Task

    for module in pkgutil.iter_modules(sematopic.tasks.__path__, "sematopic.tasks."):
        members = vars(import_module(module.name)).values()
        tasks = [member for member in members if isinstance(member, Task)]
        assert tasks, module.name
        assert all(task.name != task.fn.__name__ and task.description for task in tasks)


def test_revision_flow_has_documented_parameters():
    from sematopic.flows.create_revision import create_revision

    schema = create_revision.parameters

    assert list(schema.properties) == [
        "workspace",
        "corpus",
        "overrides",
        "fresh",
        "append",
        "output_directory",
    ]
    assert schema.required == ["workspace"]
    assert all(parameter["description"] for parameter in schema.properties.values())


def test_flows_and_the_stage_task_can_be_sent_to_dask_workers():
    import cloudpickle

    from sematopic.flows.analyze_stability import analyze_stability
    from sematopic.flows.create_revision import create_revision
    from sematopic.tasks.training import run_stage

    for definition in (analyze_stability, create_revision, run_stage):
        assert pickle.loads(cloudpickle.dumps(definition)).name == definition.name


def test_importing_the_flows_needs_no_variable_and_sets_only_telemetry_variables():
    script = (
        "import os; before = set(os.environ)\n"
        "import sematopic.flows.analyze_stability, sematopic.flows.create_revision\n"
        "print(*set(os.environ) - before)"
    )
    prefixes = ("MLFLOW_", "PREFECT_", "SEMATOPIC_")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(prefixes)}

    output = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True, timeout=300)

    ours = [name for name in output.split() if name.startswith(prefixes)]
    assert ours
    assert all("TELEMETRY" in name or "ANALYTICS" in name for name in ours)


def test_secrets_and_example_documents_are_not_flow_parameters(monkeypatch):
    public = {"search.k_max": "20", "corpus.text_columns": ["body"]}
    private = {
        "corpus.path": "https://me:hunter2@files.example/a.csv",
        "notify.webhook": "https://chat.example/secret-path",
        "topics.seeds": {"Billing": ["I was charged twice"]},
        "topics.seeds.Login": ["I cannot log in"],
        "topics": {"seeds": {}},
    }

    assert parameters.split_overrides(public | private) == (public, private)
    monkeypatch.setenv(parameters.PRIVATE_OVERRIDES_VARIABLE, json.dumps(private))
    assert parameters.merge_overrides(public) == public | private
    assert parameters.merge_overrides(None, "other.csv")["corpus.path"] == "other.csv"


@pytest.mark.parametrize(
    ("error_type", "options", "expected"),
    [
        (InputError, {}, "InputError"),
        (InputError, {"public_message": "Bad date."}, "Bad date."),
        (KeyError, {}, "KeyError"),
    ],
)
def test_redacted_error_shows_no_cell_and_restores_the_original_after_pickling(error_type, options, expected):
    cell = "ann@example.org"
    with pytest.raises(RedactedError, match=expected) as caught, redact_errors():
        raise error_type(cell, **options)

    assert cell not in "".join(traceback.format_exception(caught.value)) + repr(caught.value)
    with pytest.raises(error_type, match=cell), restore_errors():
        raise pickle.loads(pickle.dumps(caught.value))
