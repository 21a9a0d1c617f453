"""compute-sanitizer's text and XML."""
