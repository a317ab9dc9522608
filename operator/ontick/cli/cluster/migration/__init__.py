"""Moving one live CronJob to a task that copies it or follows it."""
