"""spark-submit [SPARK OPTIONS] jobs/text.py --help"""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "lib"))
    from foretell.cli import main

    sys.exit(main(["text", *sys.argv[1:]]))
