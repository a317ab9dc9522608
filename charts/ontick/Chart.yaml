apiVersion: v2
name: ontick
description: Runs containers on time, retries them, and says why when it cannot.
type: application
# `make generate` copies both from operator/ontick/__init__.py.
version: 0.3.0
appVersion: 0.3.0
# Admission policies and scheduling gates are stable from 1.30.
kubeVersion: ">=1.30.0-0"
keywords: [cron, cronjob, scheduler, operator]
