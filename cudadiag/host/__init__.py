"""What this machine has, and whether it fits together."""
