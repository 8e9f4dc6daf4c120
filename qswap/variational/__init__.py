"""One ansatz and one optimiser loop, for every trainable model."""
