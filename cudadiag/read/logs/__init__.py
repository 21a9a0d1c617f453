"""The logs that users bring, and what a program prints."""
