"""Erases terms and quoted cells from the workspace's own Prefect database."""

import json
from collections.abc import Collection
from pathlib import Path

from sematopic.integrations.redacted_errors import RedactedError
from sematopic.integrations.sqlite import erase_rows


def erase_old_records(path: Path, retained_uids: Collection[str]) -> None:
    """Delete logs, events, unredacted failure messages and the summaries of revisions not retained.

    The list of flow runs and task runs stays.
    """
    if not path.exists():
        return
    with erase_rows(path) as database:
        for table in ("artifact_collection", "artifact"):
            database.execute(
                f"DELETE FROM {table} "
                "WHERE NOT EXISTS (SELECT 1 FROM json_each(?) WHERE instr(description, value))",
                (json.dumps(list(retained_uids)),),
            )
        for table in ("log", "event_resources", "events"):
            database.execute(f"DELETE FROM {table}")
        for table in ("flow_run_state", "task_run_state"):
            database.execute(
                f"UPDATE {table} SET message = NULL WHERE type != 'COMPLETED' AND NOT instr(message, ?)",
                (RedactedError.__name__,),
            )
