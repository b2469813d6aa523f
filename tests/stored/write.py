"""Write the pickles of format 1, and their answers, with the commit that defines it.

Run ``python tests/stored/write.py`` in a clone. It takes the package from git.
"""

import json
import os
import pickle
import subprocess
import sys
import tempfile
from pathlib import Path

COMMIT = "33a4aae"
ROOT = Path(__file__).resolve().parents[2]
FOLDER = ROOT / "tests" / "stored" / "format1"
#: These are also written by joblib, and with the oldest protocol.
TWICE = "fixed_cov", "neighbors_normal", "neighbors_gaussian_list"
#: A simplifier holds 16,384 samples, half a megabyte that loading discards. So many are kept.
KEPT_SAMPLES = 8


def write(package):
    import joblib
    import numpy as np

    import geomstats_warped
    from tests.stored import cases

    assert Path(geomstats_warped.__file__).is_relative_to(package)
    FOLDER.mkdir(exist_ok=True)
    lines = []
    for name in cases.CASES:
        model, X = cases.build(name)
        # Questions change some estimators, so they are put to a second one.
        found = cases.answers(*cases.build(name))
        if hasattr(model, "_judge"):
            model._judge = model._judge._make(a[..., :KEPT_SAMPLES] for a in model._judge)
        (FOLDER / f"{name}.pickle").write_bytes(pickle.dumps(model, 4))
        if name in TWICE:
            joblib.dump(model, FOLDER / f"{name}.joblib")
            (FOLDER / f"{name}.0.pickle").write_bytes(pickle.dumps(model, 0))
        found = {key: np.asarray(value, float).tolist() for key, value in found.items()}
        lines.append(f'"{name}": {json.dumps({"X": X.tolist(), "answers": found})}')
    (FOLDER / "answers.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


def main():
    with tempfile.TemporaryDirectory() as package:
        command = ["git", "archive", COMMIT, "geomstats_warped"]
        archive = subprocess.run(command, cwd=ROOT, capture_output=True, check=True).stdout
        subprocess.run(["tar", "-x", "-C", package], input=archive, check=True)
        environment = {**os.environ, "PYTHONPATH": os.pathsep.join([package, str(ROOT)])}
        subprocess.run([sys.executable, __file__, package], env=environment, check=True)


if __name__ == "__main__":
    write(sys.argv[1]) if sys.argv[1:] else main()
