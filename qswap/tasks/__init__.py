"""The questions that circuits answer, the public functions that ask them, and their stored runs."""
