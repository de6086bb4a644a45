"""Write packet files, read returned ones, and merge them into a project."""
