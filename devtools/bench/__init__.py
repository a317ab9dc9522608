"""ontick beside the real CronJob controller, on one control plane."""
