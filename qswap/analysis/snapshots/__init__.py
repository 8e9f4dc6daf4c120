"""Estimates from single copies that were measured elsewhere, in whatever order and bases."""
