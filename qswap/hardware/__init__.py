"""Steps from one batch to another that suit it to a device, whatever its scheme; and prices."""
