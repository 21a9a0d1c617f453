"""The stored folder: naming frames, pruning, writing and reading."""
