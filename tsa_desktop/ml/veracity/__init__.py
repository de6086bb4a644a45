"""Veracity classification: the abstention policy and the built-in model."""
