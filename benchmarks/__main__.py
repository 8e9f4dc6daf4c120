import importlib
import sys

from benchmarks.harness import HEADER

TOPICS = [
    "widths",
    "swap",
    "close",
    "exact",
    "transport",
    "hardware",
    "tiles",
    "samplers",
    "clifford",
    "quddpm",
    "fitting",
    "files",
    "commands",
    "copies",
    "shadows",
]

for topic in sys.argv[1:] or TOPICS:
    module = importlib.import_module(f"benchmarks.{topic}")
    print(f"\n## {topic}\n\n{getattr(module, 'HEADER', HEADER)}")
    for row in module.rows():
        print(row, flush=True)
