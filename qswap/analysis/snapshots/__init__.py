"""Estimates from single copies, whether a run took them or a laboratory did."""
