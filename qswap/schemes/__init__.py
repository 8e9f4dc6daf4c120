"""Schemes: each turns a plan into a batch of circuits, and the batch's bits into data."""
