"""Names of the files in a revision's directory and in an output directory."""

REQUIRED_TABLES = ("clusters", "topics", "subtopics", "documents", "trials", "alerts")
# These are written only if they have a row.
OPTIONAL_TABLES = ("changes", "subtopic_changes", "subtopic_trials", "categories", "suspect_categories")
MENTIONS_FILE = "mentions.parquet"
CHANGES_FILE = "changes.parquet"
METRICS_FILE = "metrics.json"
REPORT_FILE = "report.html"
MODEL_DIRECTORY = "model"
# The rows that the model was fitted on, in the order of `documents_`.
CORPUS_FILE = "corpus.parquet"
# All rows, if `corpus.filter` or `corpus.window` excluded some.
UNFILTERED_CORPUS_FILE = "unfiltered-corpus.parquet"
# The ids of the rows that came from `--append`.
APPENDED_ROWS_FILE = "appended-rows.parquet"
# The coordinates of the report's map, which the next revision reuses.
MAP_FILE = "map.parquet"
# These are not exported.
INPUT_FILES = (CORPUS_FILE, UNFILTERED_CORPUS_FILE, APPENDED_ROWS_FILE, MAP_FILE)
OUTPUT_FILES = (
    *(f"{name}.parquet" for name in (*REQUIRED_TABLES, *OPTIONAL_TABLES)),
    MENTIONS_FILE,
    METRICS_FILE,
    REPORT_FILE,
    f"{MODEL_DIRECTORY}/model.json",
)


def is_input_file(name: str) -> bool:
    """Return whether the relative POSIX path `name` is one of `INPUT_FILES`, or a part of one."""
    return name.partition("/")[0] in INPUT_FILES
