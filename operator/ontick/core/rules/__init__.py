"""The rules that several steps of `decide` share."""
