"""Taking slots over from a CronJob, and giving them back."""
