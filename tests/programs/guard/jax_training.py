"""Correct: fits a line with JAX, whose buffers come and go at every step."""

import jax
import jax.numpy as jnp

inputs = jnp.linspace(0, 1, 1001)
step = jax.jit(
    lambda slope: slope - jax.grad(lambda s: jnp.mean((s * inputs - 3 * inputs) ** 2))(slope)
)
slope = jnp.zeros(())
for _ in range(300):
    slope = step(slope)
print(f"slope {float(slope):.2f}", jax.devices()[0].memory_stats()["bytes_in_use"] >= inputs.nbytes)
