"""ontick beside the real CronJob controller, on one control plane. See docs/how-it-works/performance.md."""
