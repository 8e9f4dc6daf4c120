"""From data to estimates. This sees weights and the dimension, never a state or a circuit."""
