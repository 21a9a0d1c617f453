"""Fits a small net with JAX, from batches on the host."""

import os

os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

import jax
import jax.numpy as jnp
import numpy as np


@jax.jit
def step(weights, batch):
    def loss(weights):
        return jnp.mean(jnp.tanh(batch @ weights[0]) @ weights[1]) ** 2

    value, slopes = jax.value_and_grad(loss)(weights)
    return [w - 0.1 * s for w, s in zip(weights, slopes, strict=True)], value


weights = [jnp.ones((256, 256)) / 256, jnp.ones((256, 8))]
for number in range(30):
    weights, value = step(weights, jax.device_put(np.random.rand(128, 256).astype("float32")))
    if number % 10 == 0:
        print(float(value))
print("finished", np.asarray(weights[1]).shape)
