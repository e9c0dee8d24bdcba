"""Array types, atomic writes, threads and console output that every package may use."""
