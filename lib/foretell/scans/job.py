"""The steps and options of the scans job."""

from foretell.job import Job, Step, several

SCANS = Job(
    about="flag brain MR slices for review (a research tool, not a medical device)",
    module="foretell.scans.steps",
    steps={
        "run": Step("ingest, train, evaluate and report", ("--input",), ("--test",)),
        "ingest": Step("decode and validate the images, and group their copies", ("--input",), ("--test",)),
        "train": Step("fit and calibrate the model, and predict the held-out scans"),
        "evaluate": Step("score the held-out predictions beside the baselines"),
        "report": Step("one HTML page on the data, the scores and the mistakes"),
        "predict": Step("score new scans", ("--input",)),
    },
    options={
        "--input": several("PATH", "images, folders or globs, or a CSV of path, label and optional patient"),
        "--test": several("PATH", "held-out scans in the same forms; they are never trained or tuned on"),
    },
)
