"""Executables, libraries and the GPU code in them."""
