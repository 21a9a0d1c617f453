"""Starts, watches and ends the program."""
