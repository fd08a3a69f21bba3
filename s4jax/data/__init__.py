"""Data sets, records and batches, on the host."""
