"""Where conf/, jobs/ and schemas/ are: inside the package in a wheel, beside lib/ in a checkout."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
ROOT = PACKAGE if (PACKAGE / "schemas").is_dir() else PACKAGE.parents[1]
