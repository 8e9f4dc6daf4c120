"""Which pairs or states to measure, and how many shots to give each. No Qiskit is used here."""
