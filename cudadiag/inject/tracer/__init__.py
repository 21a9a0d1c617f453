"""The C library that records driver calls inside the program, and how it is built."""
