"""Time `ratings train` beside MLlib's ALS, on generated ratings with Netflix's shape.

Both start from the same Parquet in a fresh JVM, get the same cores, rank, sweeps and penalty, and end with
factors on disk. The clock starts once the Spark session is up. Both are scored on the same probe.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from foretell import launcher
from foretell.ratings import synthetic

RATINGS_A_USER, FILMS = 209, 17_770


def foretell(master: str, folder: Path, *arguments: str) -> dict:
    summary = folder / "summary.json"
    command = [sys.executable, "-m", "foretell.launcher", "--master", master, "ratings", *arguments]
    started = time.perf_counter()
    subprocess.run([*command, "--store", folder / "store", "--summary", summary], check=True, stdout=subprocess.DEVNULL)
    return json.loads(summary.read_text()) | {"command": time.perf_counter() - started}


def mllib(master: str, folder: Path, *arguments: str) -> dict:
    environment = launcher.environment() | {"OPENBLAS_NUM_THREADS": "1"}  # Spark's tasks already fill the cores
    submit = [f"{environment['SPARK_HOME']}/bin/spark-submit", "--master", master, "--driver-memory", "12g"]
    script = Path(__file__).with_name("mllib_als.py")
    subprocess.run([*submit, script, folder, *arguments], check=True, env=environment)
    return json.loads((folder / "mllib.json").read_text())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--ratings", type=int, default=10_000_000, help="how many to generate")
    parser.add_argument("--rank", default="50", help="of the vectors")
    parser.add_argument("--sweeps", default="10", help="for both")
    parser.add_argument("--reg", default="0.08", help="the penalty for each rating, for both")
    parser.add_argument("--master", default="local[2]", help="a local one")
    parser.add_argument("--repeats", type=int, default=3, help="runs of each, in turn; the medians are compared")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        synthetic.write(synthetic.generate(options.ratings, options.ratings // RATINGS_A_USER, FILMS), folder)
        files = ["--input", f"{folder}/combined_data_*.txt", "--test", f"{folder}/probe.txt"]
        data = foretell(options.master, folder, "ingest", *files)
        print(f"ingest: {data['counts']['accepted']:,} ratings in {data['seconds']['ingest']:.1f} s", flush=True)

        model = [f"ratings.{key}={getattr(options, key)}" for key in ("rank", "sweeps", "reg")]
        tables = [data["outputs"]["ratings"], data["outputs"]["test"]]
        ours, theirs = [], []
        for _ in range(options.repeats):
            trained = foretell(options.master, folder, "train", "--force", "--set", "ratings.model=als", *model)
            peer = mllib(options.master, folder, *tables, options.rank, options.sweeps, options.reg)
            ours.append(trained["seconds"]["train"])
            theirs.append(peer["seconds"])
            print(
                f"foretell {ours[-1]:.1f} s ({trained['command']:.1f} s with start-up), "
                f"MLlib {theirs[-1]:.1f} s with {peer['blas']}",
                flush=True,
            )
        rmse = foretell(options.master, folder, "evaluate")["metrics"]["rmse"]
    print(f"speed: {statistics.median(theirs) / statistics.median(ours):.1f}x MLlib")
    print(f"RMSE: foretell {rmse:.4f}, MLlib {peer['rmse']:.4f} ({rmse - peer['rmse']:+.4f})")


if __name__ == "__main__":
    main()
