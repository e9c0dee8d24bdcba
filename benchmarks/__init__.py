"""Benchmarks of sematopic and its peers. Run each as `python -m benchmarks.NAME --help`."""
