"""One module a cause. Each has `diagnose(incident)`, which returns None if it does not apply."""
