"""Content-addressed caches of stage results and embeddings."""
