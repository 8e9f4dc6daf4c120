"""What tests share: independent answers, inputs, and stand-ins for devices."""

from pathlib import Path

ROOT = Path(__file__).parents[2]
