"""Graphs from files, the built-in ones included."""
