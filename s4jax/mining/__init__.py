"""From a detector's evidence to pseudo-labels, on the host."""
