"""Run the pipelines on generated files in the real raw formats."""

from argparse import Namespace

from foretell import console
from foretell.ratings import steps, synthetic
from foretell.run import Run
from foretell.store import Store


def execute(run: Run, _arguments: Namespace) -> None:
    run.store = Store(run.store.root / "demo")  # made-up results must never become a real store's latest
    folder = run.store.root / "input"
    console.say(f"Generating files in Netflix's formats in {folder}")
    synthetic.write(synthetic.generate(size=300_000, users=4_000, items=800), folder)
    steps.run_all(run, sorted(folder.glob("combined_data_*.txt")), [folder / "movie_titles.csv"], [])
