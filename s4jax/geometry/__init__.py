"""Boxes, shapes and affine maps. Pixel (i, j) covers [j, j + 1) x [i, i + 1)."""
