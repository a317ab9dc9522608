"""The rows of the report's table."""

from devtools.bench.report.rows import console, costs, cron_jobs, launches, policies, scale

ROWS = (*launches.ROWS, *costs.ROWS, *scale.ROWS, *policies.ROWS, *cron_jobs.ROWS, *console.ROWS)
