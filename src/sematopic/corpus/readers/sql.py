"""Read the result of a SQL query."""

import re
from pathlib import Path
from typing import Any

import pyarrow as pa

from sematopic.corpus.context import CHUNK_ROWS, Chunks, translate_read_errors
from sematopic.corpus.type_conversion import convert_values, deduplicate_names
from sematopic.errors import InputError, UnavailableError

_DRIVER_PACKAGES = {"psycopg": '"psycopg[binary]"', "psycopg2": "psycopg2-binary", "MySQLdb": "mysqlclient"}


def read_query(url: str, query: str) -> Chunks:
    """Yield the rows of `query`, in a transaction that is never committed."""
    import sqlalchemy

    with translate_read_errors(url, "Check the database's URL and corpus.query."):
        # PostgreSQL's own tools and most hosts write postgres://, which SQLAlchemy does not accept.
        normalized_url = (
            re.sub(r"^postgres(?=[:+])", "postgresql", url) if "://" in url else f"sqlite:///{url}"
        )
        address = sqlalchemy.make_url(normalized_url)
        is_sqlite = address.get_backend_name() == "sqlite"
        # Connecting would create a missing SQLite file.
        if is_sqlite and "uri" not in address.query and not Path(address.database or "").is_file():
            raise InputError(f"There is no database {address.database}. Check the path.")
        try:
            engine = sqlalchemy.create_engine(address, poolclass=sqlalchemy.NullPool)
        except ImportError as error:
            package = _DRIVER_PACKAGES.get(str(error.name), error.name)
            raise UnavailableError(
                f"Reading {url} needs the database's driver: pip install {package}"
            ) from None
        with engine.connect() as connection:
            if is_sqlite:  # Its driver would run DROP TABLE outside the transaction.
                connection.exec_driver_sql("PRAGMA query_only = ON")
            options: dict[str, Any] = {"stream_results": True, "no_parameters": True}
            result = connection.exec_driver_sql(query, execution_options=options)
            column_names = deduplicate_names(result.keys())
            for rows in result.partitions(CHUNK_ROWS):
                yield pa.table(list(map(convert_values, zip(*rows, strict=True))), column_names)
