"""Run one function in a subprocess: `python -m benchmarks.worker MODULE FUNCTION JOB_FILE`.

JOB_FILE holds the keyword arguments as JSON, and is overwritten with the return value. The peers'
interpreter also runs this module, so it imports only the standard library.
"""

import json
import sys
import time
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from statistics import median
from typing import Any

_SINGLE_PREDICTION_COUNT = 20


def time_call[T](function: Callable[[], T]) -> tuple[T, float]:
    """Return the result of `function` and its wall-clock duration in seconds."""
    start_time = time.perf_counter()
    return function(), time.perf_counter() - start_time


def read_texts(corpus: str) -> list[str]:
    """Return the `text` field of each line of the JSON Lines file `corpus`."""
    with Path(corpus).open(encoding="utf-8") as lines:
        return [json.loads(line)["text"] for line in lines]


def time_predictions(predict: Callable[[list[str]], Any], texts: list[str]) -> dict[str, float]:
    """Return the seconds for one text (median), for all `texts` as a batch, and for all timed calls.

    The first call is not timed, so that lazy initialization counts as loading.
    """
    predict(texts[:1])
    latencies = [time_call(partial(predict, [text]))[1] for text in texts[1 : 1 + _SINGLE_PREDICTION_COUNT]]
    _, batch_seconds = time_call(partial(predict, texts))
    return {"single": median(latencies), "batch": batch_seconds, "total": sum(latencies) + batch_seconds}


def main() -> None:
    module_name, function_name, job_file = sys.argv[1], sys.argv[2], Path(sys.argv[3])
    function = getattr(import_module(module_name), function_name)
    job_file.write_text(json.dumps(function(**json.loads(job_file.read_text()))))


if __name__ == "__main__":
    main()
