"""The steps and options of the ratings job."""

from foretell.job import NIGHTLY, Job, Step, several

_LIMITS = ("--allow", "--deny")
RATINGS = Job(
    about="recommend from ratings",
    module="foretell.ratings.steps",
    steps={
        "run": Step(
            "ingest, train, evaluate, recommend and report", ("--input",), ("--titles", "--test", *_LIMITS, *NIGHTLY)
        ),
        "ingest": Step("raw files to validated Parquet", ("--input",), ("--titles", "--test", "--append")),
        "train": Step("fit the model, and predict the held-out ratings", optional=("--test", "--warm")),
        "evaluate": Step("score the held-out predictions beside the baselines"),
        "recommend": Step(
            "the best unrated items for each user", optional=("--users", "--new-ratings", "--titles", *_LIMITS)
        ),
        "report": Step("one HTML page on the data and the model", optional=("--titles", *_LIMITS)),
        "predict": Step("predict the ratings of given pairs", ("--input",)),
        "similar": Step("each item's neighbours", optional=("--items", "--titles", *_LIMITS)),
    },
    options={
        **NIGHTLY,
        "--input": several("PATH", "files, folders or globs"),
        "--test": several("PATH", "held-out ratings, or Netflix's probe.txt; these pairs are never trained on"),
        "--titles": {"metavar": "FILE", "help": "item names"},
        "--users": several("ID", "only these users"),
        "--new-ratings": {"metavar": "FILE", "help": "people the model has not seen: user,item,rating"},
        "--allow": {"metavar": "FILE", "help": "list only these items: an id or a title a line"},
        "--deny": {"metavar": "FILE", "help": "never list these items"},
        "--items": several("ITEM", "only these items, by id or title"),
    },
)
