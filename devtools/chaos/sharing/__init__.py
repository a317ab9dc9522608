"""The chaos run for mode Share: CronJobs and their tasks, beside the real CronJob controller."""
