"""Bytes in, events out. Nothing here draws a conclusion."""
