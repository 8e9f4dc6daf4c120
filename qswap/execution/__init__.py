"""Running circuits. This is the only layer that touches a backend, and it knows no physics."""
