"""Tables of what is known about CUDA."""
