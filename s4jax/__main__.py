"""`python -m s4jax`."""

from s4jax.cli.main import main

main()
