"""Reading, appending and subsetting corpora. The public names are in `sematopic.corpus.read`."""
