"""The console's pages and JSON routes. They change nothing."""
