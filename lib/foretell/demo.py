"""Run the pipelines on generated files in the real raw formats."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager

from foretell import console, inputs, storage
from foretell.ratings import steps, synthetic
from foretell.run import Run
from foretell.scans import listing
from foretell.scans import steps as scans_steps
from foretell.scans import synthetic as scans_synthetic
from foretell.scans.settings import ScansSettings
from foretell.store import Store
from foretell.summary import Summary
from foretell.weather import steps as weather_steps
from foretell.weather import synthetic as weather_synthetic

_SCANS = {"model": "reference", "epochs": 5, "batch": 4}  # no download, and a short wait


def execute(run: Run, _arguments: Namespace) -> None:
    run.store = Store(run.store.root / "demo")  # made-up results must never become a real store's latest
    folder = run.store.root / "input"
    console.say(f"Generating files in Netflix's formats in {folder}")
    with storage.filling(folder) as local:
        synthetic.write(synthetic.generate(size=100_000, users=1_500, items=600), local)
    steps.run_all(run, inputs.list_files([str(folder / "combined_data_*.txt")]), [folder / "movie_titles.csv"], [])

    console.say(f"\nGenerating three stations' files in NCEI's formats in {folder}")
    with storage.filling(folder) as local:
        files = weather_synthetic.write(weather_synthetic.generate(3, "2020-02-11", "2024-02-10"), local)
    with _beside(run, "weather"):
        weather_steps.run_all(run, [folder / file.name for file in files])

    console.say(f"\nGenerating brain slices as JPEG, PNG, TIFF and DICOM in {folder / 'scans'}")
    with storage.filling(folder / "scans") as local:
        scans_synthetic.write(local, pictures=90)
    scans = ScansSettings.model_validate(_SCANS | run.settings.scans.model_dump(exclude_unset=True))
    run.settings = run.settings.model_copy(update={"scans": scans})
    with _beside(run, "scans"):
        scans_steps.run_all(run, listing.list_files([str(folder / "scans")]))


@contextmanager
def _beside(run: Run, pipeline: str) -> Iterator[None]:
    """Add a pipeline to the summary. A name that an earlier one took, such as `report`, gets this one's before it."""
    whole, run.summary = run.summary, Summary()
    try:
        yield
    finally:
        for section in ("outputs", "counts", "metrics", "seconds"):
            taken = getattr(whole, section)
            for name, value in getattr(run.summary, section).items():
                taken[f"{pipeline}_{name}" if name in taken else name] = value
        run.summary = whole
