"""The manual's generated reference pages, and the settings of its site."""
