"""Flags in, library call, result out."""
