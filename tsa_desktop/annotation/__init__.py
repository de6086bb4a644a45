"""Labelling sessions, rounds, packets, inter-annotator agreement and gold sets."""
