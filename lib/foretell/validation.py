"""Run a table's Great Expectations suite on what was written, as a Spark DataFrame."""

import os
import shutil
from collections.abc import Mapping
from tempfile import TemporaryDirectory
from typing import Any

from pyspark.sql import SparkSession

from foretell import frames, storage
from foretell.storage import Location
from foretell.store import Check
from foretell.tables import Table

_UNUSED = shutil.ignore_patterns("*.gif")  # 3 MB of tutorials that no page of ours shows


def load_library() -> Any:
    """Great Expectations takes seconds to import, and sends usage statistics unless told not to."""
    os.environ["GX_ANALYTICS_ENABLED"] = "false"
    import great_expectations

    return great_expectations


class Validator:
    """Validates the tables of one step, and writes their Data Docs."""

    def __init__(self, spark: SparkSession, docs: Location) -> None:
        self._gx = load_library()
        self._spark, self._docs, self._site = spark, docs, TemporaryDirectory(prefix="foretell-")
        self._context = self._gx.get_context(mode="ephemeral")
        self._context.variables.progress_bars = {"globally": False}
        site = self._context.list_data_docs_sites()["local_site"]
        site["store_backend"]["base_directory"] = f"{self._site.name}/docs"
        self._context.update_data_docs_site("local_site", site | {"show_how_to_buttons": False})
        self._source = self._context.data_sources.add_spark("store", persist=False)

    def check(self, table: Table, rows: int, parameters: Mapping[str, Any]) -> list[Check]:
        """`rows` is what the tasks say they wrote; `parameters` fill the suite's "$names"."""
        implied: list[Mapping[str, Any]] = [
            {"expect": "table_columns_to_match_set", "column_set": list(table.types)},
            {"expect": "table_row_count_to_equal", "value": rows},
        ]
        suite = self._gx.ExpectationSuite(
            table.name, [self._expectation(entry, parameters) for entry in [*implied, *table.suite]]
        )
        batch = self._source.add_dataframe_asset(table.name).add_batch_definition_whole_dataframe("whole")
        definition = self._gx.ValidationDefinition(name=table.name, data=batch, suite=self._context.suites.add(suite))
        with frames.held(self._spark, table.folder) as frame:
            outcome = self._context.validation_definitions.add(definition).run(
                batch_parameters={"dataframe": frame},
                result_format="BOOLEAN_ONLY",  # samples of bad values cost a pass over the table for each expectation
            )
        checks = []
        for result in outcome.results:
            # An expectation that crashed looks like failed data, unless this is read.
            errors = [each for each in result.exception_info.values() if isinstance(each, Mapping)]
            if raised := [each for each in [result.exception_info, *errors] if each.get("raised_exception")]:
                raise RuntimeError(f"Could not validate {table.name}: {raised[0]['exception_message']}")
            words = _in_words(result.expectation_config.type, result.expectation_config.kwargs)
            checks.append(Check(table=table.name, expectation=words, passed=bool(result.success)))
        return checks

    def write_docs(self) -> None:
        self._context.build_data_docs()
        with self._site as site, storage.filling(self._docs) as folder:
            shutil.copytree(f"{site}/docs", folder, ignore=_UNUSED, dirs_exist_ok=True)

    def _expectation(self, entry: Mapping[str, Any], parameters: Mapping[str, Any]) -> Any:
        arguments = {
            name: parameters[value[1:]] if isinstance(value, str) and value.startswith("$") else value
            for name, value in entry.items()
        }
        kind = "Expect" + arguments.pop("expect").title().replace("_", "")
        return getattr(self._gx.expectations, kind)(**arguments)


def _in_words(kind: str, arguments: Mapping[str, Any]) -> str:
    words = kind.removeprefix("expect_").replace("column_values", arguments.get("column", "")).replace("_", " ")
    limits = [arguments[name] for name in ("min_value", "max_value", "value") if arguments.get(name) is not None]
    return f"{words} {' and '.join(f'{limit:,.10g}' for limit in limits)}".strip()
