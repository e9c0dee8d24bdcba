"""Topics within clusters: LDA, hyperparameter search, term ranking and inference."""
