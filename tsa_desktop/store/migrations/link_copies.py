"""Clear the duplicate groups, which an upgrade then rebuilds.

From this version, tweets without words are duplicates only if their links are equal.
"""

SQL = """
DELETE FROM copies;
"""
