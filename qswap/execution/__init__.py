"""Devices, the loop that drives a task on one, and the run folder. Only this touches a backend."""
