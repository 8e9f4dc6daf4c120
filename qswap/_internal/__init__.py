"""What every layer shares. Nothing here is public."""
