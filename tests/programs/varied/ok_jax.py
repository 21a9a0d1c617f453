import jax
import jax.numpy as jnp

x = jnp.arange(256.0)
assert jax.devices()[0].platform == "gpu"
print(jax.jit(lambda v: jnp.tanh(v).sum())(x))
