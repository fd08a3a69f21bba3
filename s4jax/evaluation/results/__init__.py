"""Detections in files: COCO JSON, MOT text, ICDAR or YOLO text files, or mined records."""

from s4jax.evaluation.results.categories import parse_categories
from s4jax.evaluation.results.formats import FORMATS, is_mot, read, write

__all__ = ["FORMATS", "is_mot", "parse_categories", "read", "write"]
