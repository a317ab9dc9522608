"""Notifications, through Apprise, from an outbox in the database."""
