"""The detector's parameter-free operations, in pure jax.numpy with static shapes."""
