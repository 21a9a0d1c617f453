"""Correct: logs JAX's memory statistics."""

import jax
import jax.numpy as jnp

values = jnp.ones(4096).block_until_ready()
print("counted", jax.devices()[0].memory_stats()["bytes_in_use"] >= values.nbytes)
