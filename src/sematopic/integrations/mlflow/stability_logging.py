"""Logs a stability analysis: a child of its revision's run, with a child run per variant."""

import hashlib
from pathlib import Path
from typing import TYPE_CHECKING

from sematopic.config.pipeline import flatten_settings
from sematopic.config.stability import StabilitySettings
from sematopic.integrations.mlflow.experiment import Experiment
from sematopic.integrations.mlflow.tags import ROOT_RUN_TAG, UID_TAG
from sematopic.workspace.history import RevisionMetadata
from sematopic.workspace.layout import REPORT_FILE
from sematopic.workspace.variants import get_variant_path

if TYPE_CHECKING:
    from sematopic.evolution.robustness import Stability


def log_stability(
    experiment: Experiment,
    revision: RevisionMetadata,
    directory: Path,
    settings: StabilitySettings,
    stability: Stability,
    report: str,
) -> None:
    """Log `stability`, whose files are in `directory`. `report` is the HTML of its report."""
    revision_run_id = experiment.find_revision_runs()[revision.uid].info.run_id
    tags = {"kind": "stability", UID_TAG: revision.uid, "revision": revision.number}
    with experiment.start_run(f"stability of revision {revision.number}", tags, revision_run_id) as root_id:
        params = {f"stability.{key}": value for key, value in flatten_settings(settings).items()}
        metrics = [(name, value, revision.number) for name, value in stability.metrics.items()]
        experiment.log_values(root_id, params, metrics)
        table_names = ("variants", "clusters", "topics", "subtopics", "terms")
        experiment.log_tables(root_id, {name: getattr(stability, name) for name in table_names})
        experiment.client.log_text(root_id, report, REPORT_FILE)
        tags = {"kind": "variant", "revision": revision.number, ROOT_RUN_TAG: root_id}
        for variant, fits in stability.variants.groupby("variant", sort=False):
            params = {key: fits[key].iloc[0] for key in ("kind", "rate", "seed", "removed", "added")}
            if (path := get_variant_path(directory, str(variant))).exists():
                params["dvc_md5"] = hashlib.md5(path.read_bytes(), usedforsecurity=False).hexdigest()
            measures_by_reading = fits.set_index("reading").loc[:, "jaccard":].to_dict("index")
            metrics = [
                (f"{reading}_{name}", value, 0)
                for reading, measures in measures_by_reading.items()
                for name, value in measures.items()
            ]
            with experiment.start_run(str(variant), tags, root_id) as run_id:
                experiment.log_values(run_id, params, metrics)
