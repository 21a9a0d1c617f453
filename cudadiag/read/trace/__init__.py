"""The tracer's file."""
