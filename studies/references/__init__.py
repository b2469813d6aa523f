"""The methods behind `tests/reference/`. Run `python -m studies.references --help`."""
