"""Tallies to estimates. Estimators see counts, weights and the dimension, and never a state."""
