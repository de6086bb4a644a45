"""Label shares, trends, topics, charts and the report."""
