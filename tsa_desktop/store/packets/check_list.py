"""Encode a round's hidden checks so that only copies of the project can decode them.

A packet may be merged into a copy that knows neither its round nor the rulings on its checks. The
list holds keyed hashes, and the key is the project's creation time, which packets do not contain.
This hides the checks from someone who inspects a packet. It does not resist a search for the key.
"""

from collections.abc import Callable, Iterable
from hashlib import blake2b
from itertools import batched

from tsa_desktop.store import meta
from tsa_desktop.store.connection import Store, encode_json_array
from tsa_desktop.store.rounds import CHECK_ROLE, StoredRound

_HASH_BYTES = 4
_HASH_LENGTH = 2 * _HASH_BYTES


def encode_checks(store: Store, round: StoredRound) -> str | None:
    """Return the list for `round`, or the one that `store` carries if it is a packet.

    A hash that verifies the key comes first. Each check then has a hash of its tweet's id, and one
    of that id with the task and the ruled label.
    """
    if meta.is_packet(store):
        return meta.get_value(store, "checks")
    compute_hash = _make_hash_function(store, round)
    checks = store.fetch_rows(
        """SELECT t.id, k.name, target.origin FROM trials
        CROSS JOIN tweets t ON t.pk = trials.tweet JOIN tasks k ON k.pk = trials.task
        JOIN labels l ON l.pk = trials.label
        JOIN labels target ON target.pk = coalesce(l.counts_as, l.pk)
        WHERE round = ? AND role = ?""",
        (round.id, CHECK_ROLE),
    )
    tokens = sorted(compute_hash(check[0]) + compute_hash(*check) for check in checks)
    return compute_hash() + "".join(tokens)


def decode_checks(
    store: Store, round: StoredRound, encoded: str | None, tweet_pks: Iterable[int]
) -> list[tuple[int, int, int]] | None:
    """Return (tweet pk, task id, ruled label id) for each hidden check among `tweet_pks`.

    Return None if `encoded` is absent or was made with another key.
    """
    compute_hash = _make_hash_function(store, round)
    if encoded is None or not encoded.startswith(compute_hash()):
        return None
    tokens = set(map("".join, batched(encoded[_HASH_LENGTH:], 2 * _HASH_LENGTH, strict=False)))
    if not tokens:
        return []
    id_hashes = {token[:_HASH_LENGTH] for token in tokens}
    labels = store.fetch_rows(
        """SELECT k.pk, k.name, l.pk, l.origin FROM round_tasks rt
        JOIN tasks k ON k.pk = rt.task JOIN labels l ON l.task = k.pk WHERE rt.round = ?""",
        (round.id,),
    )
    sql = "SELECT t.pk, t.id FROM json_each(?) k CROSS JOIN tweets t ON t.pk = k.value"
    return [
        (tweet_pk, task_id, label_id)
        for tweet_pk, tweet_id in store.fetch_rows(sql, (encode_json_array(tweet_pks),))
        if (id_hash := compute_hash(tweet_id)) in id_hashes
        for task_id, task_name, label_id, origin in labels
        if id_hash + compute_hash(tweet_id, task_name, origin) in tokens
    ]


def _make_hash_function(store: Store, round: StoredRound) -> Callable[..., str]:
    created_at = store.fetch_value(
        "SELECT written_at FROM guidelines ORDER BY task, version LIMIT 1"
    )
    key = blake2b(round.uuid + ascii(created_at).encode()).digest()
    return lambda *parts: blake2b(
        ascii(parts).encode(), key=key, digest_size=_HASH_BYTES
    ).hexdigest()
