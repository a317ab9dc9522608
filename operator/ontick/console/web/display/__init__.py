"""From data to HTML."""
