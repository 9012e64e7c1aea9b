"""A study's rows as Arrow tables, and as replicates.parquet."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from credcov.simulation.groups import Group
from credcov.simulation.rows import StudyRows
from credcov.simulation.schema import STANDARD_COLUMNS

_ROW_GROUP_SIZE = 500_000
_MAX_PENDING_TABLES = 500
_ARROW_TYPES = {"bool": pa.bool_(), "int": pa.int64(), "float": pa.float64(), "text": pa.string()}
_TEXT_COLUMNS = ("truth", "method", "parameter", "set", "failure", "status", "warning")


def build_schema(rows: StudyRows) -> pa.Schema:
    types = dict.fromkeys(STANDARD_COLUMNS, pa.float64()) | dict.fromkeys(
        _TEXT_COLUMNS, pa.string()
    )
    types |= {"n": pa.int64(), "replicate": pa.int64(), "covered": pa.bool_()}
    types |= {name: _ARROW_TYPES[output_type] for name, output_type in rows.output_types.items()}
    for columns in rows.factors.values():
        types |= {name: pa.array(list(values.values())).type for name, values in columns.items()}
    return pa.schema(types)


def convert_group(rows: StudyRows, group: Group, schema: pa.Schema) -> Iterator[pa.Table]:
    """Yield the columns of `schema` for one group, in tables of bounded size."""
    constants = group.labels | rows.get_factor_values(group.cell) | {"status": "ok"}
    for first in range(0, group.cell.replicates, _ROW_GROUP_SIZE):
        replicates = range(first, min(first + _ROW_GROUP_SIZE, group.cell.replicates))
        columns: dict[str, Any] = {k: v[first : replicates.stop] for k, v in group.columns.items()}
        columns["replicate"] = np.arange(first, replicates.stop)
        if (failures := columns.get("failure")) is not None:
            columns["status"] = [failure.status if failure else "ok" for failure in failures]
            columns["failure"] = [failure and failure.message for failure in failures]
        yield pa.table(
            [
                _convert_column(columns[field.name], field.type)
                if field.name in columns
                else pa.repeat(pa.scalar(constants.get(field.name), field.type), len(replicates))
                for field in schema
            ],
            schema=schema,
        )


def _convert_column(values: Any, arrow_type: pa.DataType) -> pa.Array:
    if arrow_type == pa.string():
        return pa.array(values, arrow_type)
    return pa.array(values, from_pandas=True).cast(arrow_type)


def write_groups(
    rows: StudyRows, groups: Iterable[Group], path: Path, metadata: str
) -> Iterator[Group]:
    """Yield each of `groups` after writing it. The file is complete when the generator ends."""
    schema = build_schema(rows).with_metadata({"credcov": metadata})
    repetitive = {field.name for field in schema if not pa.types.is_floating(field.type)}
    pending: list[pa.Table] = []  # joined, since a file of many row groups is slow to read
    with pq.ParquetWriter(
        path, schema, use_dictionary=sorted(repetitive - {"replicate"})
    ) as writer:
        for group in groups:
            for table in convert_group(rows, group, schema):
                pending.append(table)
                row_count = sum(map(len, pending))
                if len(pending) > _MAX_PENDING_TABLES or row_count >= _ROW_GROUP_SIZE // 10:
                    writer.write_table(pa.concat_tables(pending))
                    pending.clear()
            yield group
            del group  # before the next is read
        if pending:
            writer.write_table(pa.concat_tables(pending))
