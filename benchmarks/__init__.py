"""Benchmarks of speed, memory and accuracy, each reported with its target or baseline."""
