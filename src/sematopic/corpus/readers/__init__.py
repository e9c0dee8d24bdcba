"""One reader per input format. `registry` selects among them."""
