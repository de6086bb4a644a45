"""File mutations. Each takes the file's bytes and a seeded Random, and returns mutated bytes."""

import gzip
import io
import json
import re
import sqlite3
from contextlib import closing, suppress
from zipfile import ZipFile

import numpy as np
from safetensors.numpy import load, save

from tests.helpers.projects import build_zip_archive

EDGE_NUMBERS = [
    0,
    -1,
    1,
    2,
    7,
    999,
    2**31 - 1,
    2**31,
    2**63 - 1,
    -(2**63),
    0.5,
    1e308,
    float("inf"),
]
EDGE_STRINGS = [
    "",
    " ",
    "x",
    "../../escaped",
    "a\0b",
    "<b>$x^$",
    "=1+1",
    "\u202e\u05d0",
    "9" * 30,
    "[{",
]
BYTE_FRAGMENTS = [
    *(b'"', b"'", b",", b"\n", b"\r", b"\t", b"\0", b"\\", b"\\ud83d", b"\xff\xfe", b"\xf0\x9f"),
    *(b"[", b"{", b"]", b"}", b"null", b"1e999", b"-1", b"9" * 5000, b"<a>", b"&a;", b"|", b" "),
    *(b"\xff\xff\xff\x7f", b"\0\0\0\x80", b"[" * 5000, b'{"a":' * 5000, b"<a>" * 5000),
]


def truncate_bytes(data, rng):
    return data[: rng.randrange(len(data))]


def flip_bits(data, rng):
    """Flip bits in nonzero bytes only, since most of a database page is empty."""
    mutated = np.frombuffer(data, np.uint8).copy()
    nonzero_indices = np.flatnonzero(mutated)
    for _ in range(rng.choice([1, 1, 2, 8])):
        mutated[rng.choice(nonzero_indices)] ^= rng.choice([1 << rng.randrange(8), 255])
    return mutated.tobytes()


def splice_bytes(data, rng):
    offset = rng.randrange(len(data))
    repeated = data[offset : offset + rng.randrange(1, 40)] * rng.choice([2, 3000])
    fragment = rng.choice([*BYTE_FRAGMENTS, repeated, b""])
    return (
        data[:offset]
        + fragment
        + data[offset + rng.choice([0, len(fragment), rng.randrange(30)]) :]
    )


def replace_number(data, rng):
    if not (matches := list(re.finditer(rb"\d+", data))):
        return splice_bytes(data, rng)
    start, end = rng.choice(matches).span()
    return data[:start] + str(rng.choice(EDGE_NUMBERS)).encode() + data[end:]


def mutate_bytes(data, rng):
    return rng.choice(
        [truncate_bytes, flip_bits, flip_bits, splice_bytes, splice_bytes, replace_number]
    )(data, rng)


def mutate_json(data, rng):
    """Delete one JSON value, or replace it, usually with a value of another type."""
    lines = data.splitlines()
    line_index = rng.randrange(len(lines))
    prefix, separator, text = lines[line_index].decode().rpartition("part0 = ")
    root = [json.loads(text)]
    slots, stack = [], [root]
    while stack:
        container = stack.pop()
        for key in container if isinstance(container, dict) else range(min(len(container), 5)):
            slots.append((container, key))
            if isinstance(container[key], dict | list):
                stack.append(container[key])
    container, key = rng.choice(slots)
    other_value = json.loads(json.dumps(rng.choice(slots)[0]))
    edge_values = [
        None,
        True,
        [],
        {},
        [[]],
        [None],
        {"id": {}},
        "\ud83d",
        float("nan"),
        other_value,
    ]
    container[key] = rng.choice(rng.choice([edge_values, EDGE_NUMBERS, EDGE_STRINGS]))
    if container is not root and rng.random() < 0.15:
        del container[key]
    lines[line_index] = f"{prefix}{separator}{json.dumps(root[0])}".encode()
    return b"\n".join(lines)


def mutate_zip_member(data, rng):
    """Mutate one member and rebuild the archive, so that no checksum rejects it early."""
    with ZipFile(io.BytesIO(data)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    name = rng.choice(
        [member_name for member_name in members if not re.search("theme|app.xml", member_name)]
    )
    if rng.random() < 0.1:
        members[rng.choice(["../../", "/", "C:\\", "a/" * 200]) + name] = members.pop(name)
    else:
        mutate = mutate_json if name.endswith((".js", ".jsonl")) else mutate_bytes
        members[name] = mutate(members[name], rng)
    return build_zip_archive(members)


def mutate_gzip_content(data, rng):
    return gzip.compress(mutate_bytes(gzip.decompress(data), rng))


def add_compression_bomb(data, rng):
    """Add 64 MiB of compressible padding, as gzip, as zipped gzip or to an archive member."""
    padding = rng.choice([b"\n", b"\0", b"a", b" ", b"[", b"a,", b"a 1\n"])
    padding *= 2**26 // len(padding)
    if not data.startswith(b"PK"):
        compressed = gzip.compress(data + padding, 4)
        return rng.choice([compressed, build_zip_archive({"a.csv.gz": compressed})])
    with ZipFile(io.BytesIO(data)) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    members[rng.choice(list(members))] += padding
    return build_zip_archive(members)


def mutate_safetensors(data, rng):
    """Mutate a tensor or the metadata, and remove the checksum, as a crafted file would."""
    metadata = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")]).get("__metadata__", {})
    metadata.pop("sha256", None)
    weights = load(data)
    name = rng.choice(sorted(weights))
    array = weights.pop(name).copy()
    mutation_kinds = ["metadata", "metadata"] if metadata else []
    mutation_kinds += ["element", "element", "all", "shape", "shape"]
    with np.errstate(all="ignore"):
        number = np.array(rng.choice([*EDGE_NUMBERS, float("nan")])).astype(array.dtype)
        match rng.choice(mutation_kinds):
            case "metadata":
                metadata = {
                    key: mutate_json(value.encode(), rng).decode()
                    for key, value in metadata.items()
                }
            case "element" if array.size:
                array.flat[rng.randrange(array.size)] = number
            case "all":
                array[...] = number
            case _:
                dtype = rng.choice([bool, np.int8, np.uint64, np.float16, np.float64])
                reshaped = [array[:0], array[:1], array[:-1], array.T, array[None], array.ravel()]
                other_variants = [
                    array[..., :-1],
                    np.repeat(array, 2, -1),
                    array.astype(dtype),
                    None,
                ]
                array = rng.choice(reshaped + other_variants)
    return save(weights | ({} if array is None else {name: array.copy()}), metadata or None)


def mutate_database_row(data, rng):
    """Update one cell or delete one row of a database, as another program could."""
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as connection:
        connection.deserialize(data)
        names = connection.execute(
            "SELECT name FROM sqlite_master WHERE type = 'table' ORDER BY name"
        )
        cursors = {
            name: connection.execute(f"SELECT * FROM {name}") for (name,) in names.fetchall()
        }
        tables = {name: (cursor.description, cursor.fetchall()) for name, cursor in cursors.items()}
        table = rng.choice([name for name, (_, rows) in tables.items() if rows])
        columns = [description[0] for description in tables[table][0]]
        row = rng.choice(tables[table][1])
        column_index = rng.randrange(len(row))
        value = rng.choice([None, b"\xff", *EDGE_NUMBERS, *EDGE_STRINGS])
        if columns[column_index] in ("details", "fields", "terms", "seen") and row[column_index]:
            value = rng.choice(
                [value, *[mutate_json(row[column_index].encode(), rng).decode()] * 3]
            )
        elif columns[column_index] == "data":
            value = rng.choice([mutate_safetensors, mutate_safetensors, mutate_bytes])(
                row[column_index], rng
            )
        condition = " AND ".join(f'"{column}" IS ?' for column in columns)
        with suppress(sqlite3.Error):
            if rng.random() < 0.1:
                connection.execute(f"DELETE FROM {table} WHERE {condition}", row)
            else:
                connection.execute(
                    f'UPDATE {table} SET "{columns[column_index]}" = ? WHERE {condition}',
                    (value, *row),
                )
        return connection.serialize()
