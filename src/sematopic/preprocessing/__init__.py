"""Text cleaning, language detection and tokenization."""
