"""Training: users' own circuits, and the ansatz and the optimiser loop that all models share."""
