"""What stops the console at start."""


class ConsoleError(Exception):
    """Its text is one line that names the cause, and holds no secret."""
