"""Node vectors, from words or from structure."""
