"""SQL for the score and confidence indexes, which are sorted within blocks of 8,192 tweets.

With a single index over all tweets, each new value would dirty a different page, and every commit
would write all those pages twice. At a million tweets, that takes longer than the scoring itself.
"""

BLOCK_INDEX_SQL = "tweet >> 13"
# True for every row. It lets SQLite seek to a range of values, or the first few, in each block.
IN_ANY_BLOCK_SQL = f"""{BLOCK_INDEX_SQL} IN (
    WITH RECURSIVE blocks(n) AS (
        SELECT (SELECT max(pk) FROM tweets) >> 13 UNION ALL SELECT n - 1 FROM blocks WHERE n > 0
    ) SELECT n FROM blocks)"""
