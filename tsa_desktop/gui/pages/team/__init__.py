"""The lead's team workflow: distributing packets, tracking rounds and merging votes."""
