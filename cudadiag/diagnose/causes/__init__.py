"""One module a cause. Each has a `CAUSE`, and a `diagnose` that is None where it does not apply."""
