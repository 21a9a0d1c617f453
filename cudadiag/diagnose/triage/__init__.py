"""Groups events into incidents, links consequences to causes, and ranks the result."""
