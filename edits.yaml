# Edits to topics, for every later revision. `sematopic edit` writes them here.
