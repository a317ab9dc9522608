"""Reading Jobs, pods and the templates that they are made from."""
