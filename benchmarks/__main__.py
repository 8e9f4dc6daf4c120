import importlib
import sys

from benchmarks.harness import HEADER

TOPICS = ["swap", "exact", "hardware", "clifford"]

for topic in sys.argv[1:] or TOPICS:
    print(f"\n## {topic}\n\n{HEADER}")
    for row in importlib.import_module(f"benchmarks.{topic}").rows():
        print(row, flush=True)
