"""Clustering of document embeddings: neighbor graphs, UMAP, HDBSCAN, consensus and graph partitioning."""
