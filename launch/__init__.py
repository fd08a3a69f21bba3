"""Starts an s4jax command on several machines. It needs PyYAML, but not s4jax itself."""
