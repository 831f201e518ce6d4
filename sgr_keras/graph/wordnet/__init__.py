"""Hierarchies from class names alone."""
