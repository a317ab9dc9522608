apiVersion: v2
name: cronjob-chart
description: Somebody else's chart, with one CronJob.
version: 1.0.0
