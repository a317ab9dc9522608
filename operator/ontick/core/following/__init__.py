"""Following a CronJob: recording its runs, sharing its slots, or taking them over."""
