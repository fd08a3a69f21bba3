"""One reader for each format that labels come in."""
