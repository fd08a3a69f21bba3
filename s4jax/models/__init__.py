"""The detector in Flax, and its weights."""
