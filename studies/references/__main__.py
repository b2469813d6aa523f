"""Recompute the files in tests/reference/ from their own inputs.

For each file this prints the largest relative difference from the stored values, and it fails
if that exceeds the file's "accuracy". To add a row, give its inputs and run with --write.
"""

import argparse
import json
import sys
from pathlib import Path

import numpy as np

from studies.references import clairaut, normalizers, normals, valleys

FOLDER = Path(__file__).parents[2] / "tests" / "reference"
#: For each file, the function that takes a row and returns its outputs.
METHODS = {
    "vmf": normalizers.vmf_row,
    "hyperbolic": normalizers.hyperbolic_row,
    "spd": normalizers.spd_row,
    "vmf_dist": clairaut.vmf_row,
    "gaussian_dist": clairaut.gaussian_row,
    "warped_valleys": valleys.row,
    "normal_dist": normals.general_row,
    "normal_rivals": normals.principal_row,
    "normal_valleys": normals.principal_row,
}


def difference(row, outputs):
    """Return the largest relative difference, over the outputs that a row already has."""
    shares = [
        np.linalg.norm(np.subtract(row[key], value)) / np.linalg.norm(value)
        for key, value in outputs.items()
        if key in row
    ]
    return np.max(shares, initial=0.0)


def dumps(content):
    """Return a file's text, with one row to a line."""
    head = [f'"{key}": {json.dumps(value)},\n' for key, value in content.items() if key != "rows"]
    rows = ",\n".join(json.dumps(row, allow_nan=False) for row in content["rows"])
    return "{" + "".join(head) + '"rows": [\n' + rows + "\n]}\n"


def regenerate(name, write=False):
    """Recompute one file, and tell whether its stored values were as accurate as it states."""
    path = FOLDER / f"{name}.json"
    content, shares = json.loads(path.read_text("utf-8")), []
    for row in content["rows"]:
        outputs = {key: np.array(x, float).tolist() for key, x in METHODS[name](row).items()}
        shares.append(difference(row, outputs))
        row.update(outputs)
    worst, allowed = np.max(shares), content["accuracy"]
    verdict = "within" if worst <= allowed else "NOT within"
    print(f"{name}: {worst:.1e} in row {np.argmax(shares)}, {verdict} {allowed:.0e}", flush=True)
    if write:
        path.write_text(dumps(content), "utf-8")
    return worst <= allowed


def main(arguments=None):
    """Return 1 if a stored value was off, even if it has now been rewritten, and else 0."""
    parser = argparse.ArgumentParser(prog="python -m studies.references", description=__doc__)
    parser.add_argument("names", nargs="*", choices=list(METHODS), help="by default, all")
    parser.add_argument("--write", action="store_true", help="store the recomputed values")
    options = parser.parse_args(arguments)
    verdicts = [regenerate(name, options.write) for name in options.names or METHODS]
    return int(not all(verdicts))


if __name__ == "__main__":
    sys.exit(main())
