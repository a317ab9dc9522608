"""The rows of the report's table."""

from devtools.bench.report.rows import console, launches, scale

ROWS = (*launches.ROWS, *scale.ROWS, *console.ROWS)
