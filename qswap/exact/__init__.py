"""Exact distances between ensembles, computed from their states."""
