"""The columns of replicates.parquet, format version 2."""

from credcov.measures.keys import ROW_KEY

FORMAT_VERSION = 2
MEASURED_COLUMNS = ("true_value", "estimate", "lower", "upper", "covered", "size", "error")
VALUE_COLUMNS = frozenset({*MEASURED_COLUMNS, "se", "inflation_needed"})
STANDARD_COLUMNS = (
    *ROW_KEY,
    "replicate",
    *MEASURED_COLUMNS,
    *("failure", "se", "inflation_needed", "status", "warning"),
)
# An output with one of these names is stored as `output_<name>`.
PREFIXED_OUTPUTS = frozenset({"parameter", "status", "warning", "null", "returned"})
RESERVED_OUTPUTS = frozenset(STANDARD_COLUMNS) - PREFIXED_OUTPUTS - {"estimate", "se"}
