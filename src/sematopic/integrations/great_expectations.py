"""Great Expectations' validation of the corpus before a fit, and of the cleaned texts and outputs after."""

import logging
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import great_expectations as gx
import pandas as pd
from great_expectations.data_context.types.base import (
    DataContextConfig,
    InMemoryStoreBackendDefaults,
    ProgressBarsConfig,
)

from sematopic.config.pipeline import CheckSettings
from sematopic.errors import InputError
from sematopic.schema.documents import validate_texts
from sematopic.schema.preprocessing import CleaningSummary
from sematopic.schema.usable_text import is_usable
from sematopic.utils.process_state import override_log_level
from sematopic.workspace.history import CheckResult

if TYPE_CHECKING:
    from sematopic.estimator import SemaTopic

_MAX_LISTED_ROWS = 5
expectations: Any = gx.expectations  # Its type stubs export none of the classes.


@dataclass(frozen=True, eq=False)
class _Rule:
    description: str
    expectation: Any
    remedy: str = "Please report this as a bug."


def check_corpus(table: pd.DataFrame, limits: CheckSettings) -> list[CheckResult]:
    """Validate the `id` and `text` columns of `table` against `limits`."""
    statistics = _compute_text_statistics(table["text"]).assign(id=table["id"])
    column_hint = "Check that the right column is read (--text-column)"
    rules = [
        _Rule(
            "Every row has an id", expectations.ExpectColumnValuesToNotBeNull(column="id"), "Fill them in."
        ),
        _Rule(
            "Ids are unique",
            expectations.ExpectColumnValuesToBeUnique(column="id"),
            "Name another --id-column.",
        ),
        _Rule(
            f"There are at least {limits.min_documents} distinct, usable documents",
            expectations.ExpectColumnSumToBeBetween(column="distinct", min_value=limits.min_documents),
            f"{column_hint}, add documents, or lower checks.min_documents.",
        ),
        _Rule(
            f"At most {limits.max_blank_share:.0%} of the rows have no usable text",
            _expect_mostly("usable", True, limits.max_blank_share),
            f"{column_hint}, or raise checks.max_blank_share.",
        ),
    ]
    usable_text_rules = [
        _Rule(
            f"At most {limits.max_duplicate_share:.0%} of the texts are duplicates",
            _expect_mostly("original", 1.0, limits.max_duplicate_share),
            f"{column_hint}, or raise checks.max_duplicate_share.",
        ),
        _Rule(
            f"The median text has at least {limits.min_median_length} characters",
            expectations.ExpectColumnMedianToBeBetween(column="length", min_value=limits.min_median_length),
            f"{column_hint}, or lower checks.min_median_length.",
        ),
        _Rule(
            f"No text is longer than {limits.max_length:,} characters",
            expectations.ExpectColumnValuesToBeBetween(column="length", max_value=limits.max_length),
            "Split them, or raise checks.max_length.",
        ),
    ]
    return _validate_frame(statistics, rules + usable_text_rules if statistics["usable"].any() else rules)


def require_valid_corpus(table: pd.DataFrame, limits: CheckSettings) -> list[CheckResult]:
    """Return the results of `check_corpus`, or raise `InputError` if one fails."""
    checks = check_corpus(table, limits)
    if failures := [check.failure for check in checks if not check.passed]:
        message = "\n".join(["The corpus failed its checks.", *failures])
        raise InputError(message, public_message=message)
    return checks


def check_cleaning(summary: CleaningSummary, limits: CheckSettings) -> list[CheckResult]:
    """Validate that the texts are still distinct after cleaning."""
    max_share = limits.max_duplicate_share
    min_count = max(math.ceil(round((1 - max_share) * summary.distinct_before, 9)), limits.min_documents)
    rule = _Rule(
        f"Cleaning leaves at least {min_count:,} of {summary.distinct_before:,} texts distinct",
        expectations.ExpectColumnSumToBeBetween(column="distinct", min_value=min_count),
        "The report lists what was removed. To keep it, set text.boilerplate to false. "
        "To accept it, raise checks.max_duplicate_share.",
    )
    return _validate_frame(pd.DataFrame({"distinct": [summary.distinct_after]}), [rule])


def check_outputs(model: SemaTopic, table: pd.DataFrame) -> list[CheckResult]:
    """Validate the tables of `model`, which was fitted on `table`."""
    documents, topics = model.documents_, model.topics_
    expect_between = expectations.ExpectColumnValuesToBeBetween
    document_rules = [
        _Rule("Every input row has an output row", expectations.ExpectTableRowCountToEqual(value=len(table))),
        _Rule(
            "Every document's topic is listed",
            expectations.ExpectColumnValuesToBeInSet(
                column="topic", value_set=[-1, *topics["topic"].tolist()]
            ),
        ),
        _Rule(
            "Probabilities lie from 0 to 1",
            expect_between(column="probability", min_value=0, max_value=1.000001),
        ),
    ]
    topic_rules = [
        _Rule("There is a topic", expectations.ExpectTableRowCountToBeBetween(min_value=1)),
        _Rule("Topic ids are unique", expectations.ExpectColumnValuesToBeUnique(column="topic")),
        _Rule("Every topic has terms", expect_between(column="terms", min_value=1)),
        _Rule("Every topic has a coherence", expectations.ExpectColumnValuesToNotBeNull(column="c_v")),
    ]
    # Expectations skip missing values, so those are replaced by a value that fails.
    assignments = documents[["topic", "probability"]].fillna(-2)
    topic_statistics = topics[["topic", "c_v"]].assign(terms=topics["terms"].map(len))
    return _validate_frame(assignments, document_rules) + _validate_frame(topic_statistics, topic_rules)


def _compute_text_statistics(texts: pd.Series) -> pd.DataFrame:
    """Return the numeric columns that the rules read, so that no result can quote a text."""
    strings = validate_texts(texts)  # a view; `map` and `duplicated` of pandas would copy the column
    is_usable_text = pd.Series(map(is_usable, strings), texts.index, bool)
    is_duplicate = pd.Series(map(hash, strings), texts.index, "int64").duplicated()
    return pd.DataFrame(
        {
            "usable": is_usable_text,
            "original": (~is_duplicate).astype(float).where(is_usable_text),
            "distinct": (is_usable_text & ~is_duplicate).astype(int),
            "length": texts.str.len().where(is_usable_text),
        }
    )


def _expect_mostly(column: str, value: object, max_exception_share: float) -> Any:
    mostly = round(1 - max_exception_share, 9)
    return expectations.ExpectColumnValuesToBeInSet(column=column, value_set=[value], mostly=mostly)


def _validate_frame(frame: pd.DataFrame, rules: list[_Rule]) -> list[CheckResult]:
    with override_log_level("great_expectations", logging.ERROR):
        config = DataContextConfig(
            store_backend_defaults=InMemoryStoreBackendDefaults(init_temp_docs_sites=False),
            progress_bars=ProgressBarsConfig(globally=False),
            analytics_enabled=False,
        )
        context = gx.get_context(config, mode="ephemeral")
        asset = context.data_sources.add_pandas("sematopic").add_dataframe_asset("table")
        batch = asset.add_batch_definition_whole_dataframe("all").get_batch(
            {"dataframe": frame.reset_index(drop=True)}
        )
        for index, rule in enumerate(rules):
            rule.expectation.meta = {"rule": index}
        suite = gx.ExpectationSuite("sematopic", expectations=[rule.expectation for rule in rules])
        results: list[Any] = batch.validate(suite).results
    results.sort(key=lambda result: result.expectation_config.meta["rule"])
    return [
        CheckResult(
            rule=rule.description,
            passed=bool(result.success),
            observed=_describe_observation(result.result, result.success, rule),
        )
        for rule, result in zip(rules, results, strict=True)
    ]


def _describe_observation(result: Mapping[str, Any], passed: bool, rule: _Rule) -> str:
    if "unexpected_count" not in result:
        observation = f"found {result.get('observed_value') or 0:,.0f}"
    elif result["unexpected_count"]:
        observation = f"{result['unexpected_count']:,} rows ({result['unexpected_percent'] or 0:.1f}%)"
    else:
        observation = "no exceptions"
    if passed:
        return observation
    indices = result.get("partial_unexpected_index_list", [])[:_MAX_LISTED_ROWS]
    if indices:
        observation += f", such as rows {', '.join(str(index + 1) for index in indices)}"
    return f"{observation}. {rule.remedy}"
