"""Read Parquet files."""

import io
from typing import IO

import pyarrow as pa

from sematopic.corpus.context import CHUNK_ROWS, CHUNK_SIZE, MB, Chunks, ReadContext
from sematopic.corpus.type_conversion import convert_arrow_array, deduplicate_names


def read_parquet(stream: IO[bytes], name: str, context: ReadContext) -> Chunks:
    from pyarrow import compute
    from pyarrow.parquet import ParquetFile

    file_size = stream.seek(0, io.SEEK_END)
    stream.seek(0)
    source = pa.BufferReader(stream.read()) if file_size < MB else stream  # saves a Python call per page
    metadata = ParquetFile(source).metadata
    context.check_document_count(metadata.num_rows)
    row_groups = map(metadata.row_group, range(metadata.num_row_groups))
    encoded_size = sum(group.total_byte_size for group in row_groups)
    context.check_compression_ratio(encoded_size, file_size, name)
    # Dictionary encoding stores a repeated string once, so its decoded size is checked before decoding.
    string_columns = [
        column.path
        for column in metadata.schema
        if column.physical_type == "BYTE_ARRAY" and column.path == column.name
    ]
    is_small = metadata.num_rows * encoded_size < CHUNK_SIZE
    file = ParquetFile(
        source,
        metadata=metadata,
        read_dictionary=None if is_small else string_columns,
        buffer_size=0 if is_small else MB,
        pre_buffer=False,
        coerce_int96_timestamp_unit="us",  # Nanoseconds overflow outside the years 1677 to 2262.
    )
    decoded_size = 0
    for batch in file.iter_batches(CHUNK_ROWS, use_threads=False):
        for array in batch.columns:
            if pa.types.is_dictionary(array.type) and array.dictionary.type in (
                pa.string(),
                pa.large_string(),
                pa.binary(),
            ):
                decoded_size += (
                    compute.sum(compute.binary_length(array.dictionary).take(array.indices)).as_py() or 0
                )
        context.check_compression_ratio(decoded_size, file_size, name)
        table = pa.Table.from_batches([batch])
        while any(map(pa.types.is_struct, table.schema.types)):
            table = table.flatten()
        yield pa.table(
            {
                column: array
                if context.is_embedding_column(column)
                else convert_arrow_array(array.combine_chunks())
                for column, array in zip(deduplicate_names(table.column_names), table.columns, strict=True)
                if "__index_level_" not in column
            }
        )
