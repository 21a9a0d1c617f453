"""From evidence to causes. `causes/` has one rule and one page a cause; `triage/` does the rest."""
