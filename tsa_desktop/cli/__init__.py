"""The `tsa` command-line interface."""
