"""Reading, checking and rewriting manifest files. Nothing here prints or needs a cluster."""
