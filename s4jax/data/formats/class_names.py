"""Class names as people type them."""

import unicodedata


def tidy(name: str) -> str:
    """One spelling for names that look alike, or they would become separate classes."""
    return unicodedata.normalize("NFC", " ".join(name.split()))
