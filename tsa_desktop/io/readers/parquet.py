"""Read Parquet files. pyarrow is slow to import, so it is imported only for such a file."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tsa_desktop.domain.errors import FileFormatError
from tsa_desktop.domain.imports import ImportOptions
from tsa_desktop.io import sources
from tsa_desktop.io.readers.records import build_record_table
from tsa_desktop.io.sources import Source
from tsa_desktop.io.tables import Table

_SIGNATURE = b"PAR1\x15"
_BATCH_SIZE = 250
_MIN_ROW_BYTES = 64


def is_parquet(source: Source, options: ImportOptions) -> bool:
    """Return whether `source` starts with the Parquet signature."""
    return source.read_head(len(_SIGNATURE)) == _SIGNATURE


def read_parquet(source: Source, options: ImportOptions) -> list[Table]:
    """Return the Parquet file `source` as one table, subject to the decompression limits."""
    with _open_parquet(source) as file:
        metadata = file.metadata
        uncompressed_size = sum(
            metadata.row_group(index).total_byte_size for index in range(metadata.num_row_groups)
        )
        sources.check_uncompressed_size(
            source.name, source.size, uncompressed_size + _MIN_ROW_BYTES * metadata.num_rows
        )

    def iter_records() -> Iterator[tuple[int, object]]:
        row_count = decoded_bytes = 0
        with _open_parquet(source) as file:
            for batch in file.iter_batches(_BATCH_SIZE):
                # A dictionary-encoded value is stored once, but can expand into any number of rows.
                decoded_bytes += batch.get_total_buffer_size()
                sources.check_uncompressed_size(source.name, source.size, decoded_bytes)
                yield from enumerate(_convert_batch(batch), row_count + 1)
                row_count += len(batch)

    table = build_record_table(source, iter_records, "row")
    table.row_count = metadata.num_rows
    return [table]


@contextmanager
def _open_parquet(source: Source) -> Iterator[Any]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    with source.open_seekable() as file:
        try:
            yield pq.ParquetFile(file)
        except (pa.ArrowException, ValueError, OverflowError) as error:
            raise FileFormatError(
                f"{source.name} cannot be read as Parquet ({error}). Use another copy."
            ) from error


def _convert_batch(batch: Any) -> Any:
    """Return `batch` as dicts, truncating nanosecond timestamps to Python's microseconds."""
    import pyarrow as pa

    schema = pa.schema(
        field.with_type(pa.timestamp("us", "UTC" if field.type.tz else None))
        if pa.types.is_timestamp(field.type)
        else field
        for field in batch.schema
    )
    return batch.cast(schema, safe=False).to_pylist()
