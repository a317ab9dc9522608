"""The console's database, on SQLite or PostgreSQL."""
