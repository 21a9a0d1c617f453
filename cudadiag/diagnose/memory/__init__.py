"""What an address is, and which pointer ran off."""
