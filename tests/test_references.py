"""The scripts behind tests/reference/ still run, and notice a wrong value."""

import json

import pytest

from studies.references import __main__ as references


def copy_a_row(name, folder, monkeypatch, factor=1.0):
    """Point the scripts at a file with one row, whose last value is multiplied by `factor`."""
    content = json.loads((references.FOLDER / f"{name}.json").read_text("utf-8"))
    row = content["rows"][4]
    if factor != 1:
        row[list(row)[-1]] *= factor
    (folder / f"{name}.json").write_text(references.dumps({**content, "rows": [row]}), "utf-8")
    monkeypatch.setattr(references, "FOLDER", folder)


def test_every_file_has_a_script():
    assert {path.stem for path in references.FOLDER.iterdir()} == set(references.METHODS)


@pytest.mark.parametrize("name", references.METHODS)
def test_a_row_is_reproduced(name, tmp_path, monkeypatch):
    copy_a_row(name, tmp_path, monkeypatch)
    assert references.main([name]) == 0


def test_a_wrong_value_fails_until_it_is_rewritten(tmp_path, monkeypatch):
    copy_a_row("spd", tmp_path, monkeypatch, factor=1 + 1e-12)
    assert references.main(["spd"]) == 1
    assert references.main(["spd", "--write"]) == 1
    assert references.main(["spd"]) == 0
