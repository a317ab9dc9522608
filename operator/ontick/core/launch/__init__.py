"""Which run starts next, and staging it ahead of its slot."""
