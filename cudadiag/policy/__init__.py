"""Settings, suppressions and baselines."""
