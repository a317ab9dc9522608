"""Turning the CronJobs in files into tasks, and writing the files back."""
