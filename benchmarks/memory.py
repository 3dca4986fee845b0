"""Runs a `furball` command, and prints its resident memory in each minute as a Markdown table.

Usage: python benchmarks/memory.py train air --minutes 30 --threads 1
"""

import subprocess
import sys
import time
from statistics import median

import psutil
from markdown_table import print_header, print_row

SAMPLES_PER_MINUTE = 60


def main(*arguments: str) -> None:
    command = [sys.executable, "-m", "furball", *arguments]
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    print_header(("Minute", "Median MB", "Max MB"))
    minute = 0
    rss_megabytes: list[float] = []
    while process.poll() is None:
        rss_megabytes.append(process.memory_info().rss / 1e6)
        if len(rss_megabytes) == SAMPLES_PER_MINUTE:
            minute += 1
            print_row((str(minute), f"{median(rss_megabytes):,.0f}", f"{max(rss_megabytes):,.0f}"))
            rss_megabytes.clear()
        time.sleep(60 / SAMPLES_PER_MINUTE)
    sys.exit(process.returncode)


if __name__ == "__main__":
    main(*sys.argv[1:])
