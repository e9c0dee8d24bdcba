"""Labels and descriptions for clusters and topics."""
