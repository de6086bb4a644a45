"""SQLite storage for projects and packets: the schema, its migrations and all SQL."""
