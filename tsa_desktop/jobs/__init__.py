"""Progress reporting, cancellation and the worker process."""
