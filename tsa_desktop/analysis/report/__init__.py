"""The report: a list of blocks that is rendered as HTML or PDF."""
