"""What state CronJobs are in. Each check is a pure function of objects that were already read."""
