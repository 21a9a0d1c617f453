"""GPU core dumps."""
