"""The pages of the main window. Packages hold pages and tabs; modules hold shared widgets."""
