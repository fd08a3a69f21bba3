"""Presets. Each states only what differs from the defaults."""
