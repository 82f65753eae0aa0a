"""Reads the results of a batch."""

import csv

INPUT_NAMES = ("=1+1 <b>é.csv", "day 2/b.csv", "c.csv")


def read_summary(output):
    with (output / "summary.csv").open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def read_results(output):
    """The bytes of each file by its relative path, except those that depend on the folder's name or on file dates."""
    paths = (path for path in output.rglob("*") if path.is_file() and path.name not in (".receipt.json", "index.html"))
    return {path.relative_to(output): path.read_bytes() for path in paths if path != output / ".outputs.json"}
