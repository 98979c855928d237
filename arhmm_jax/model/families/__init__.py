"""The distributions that a response can have."""
