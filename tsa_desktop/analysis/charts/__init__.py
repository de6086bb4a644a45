"""Chart rendering, shared by the window, the report and exported files."""
