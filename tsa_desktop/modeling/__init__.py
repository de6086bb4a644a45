"""Train, compare and apply models and lexicons on a project."""
