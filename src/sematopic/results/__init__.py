"""Tables, search and export from a fit result."""
