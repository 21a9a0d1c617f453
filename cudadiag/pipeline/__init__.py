"""Recording, then evidence, then rules and triage, then the report."""
