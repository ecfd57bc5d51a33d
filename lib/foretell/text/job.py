"""The steps and options of the text job."""

from foretell.job import Job, Step, several

TEXT = Job(
    about="measure whether a perceptual loss helps an autoencoder of titles",
    module="foretell.text.steps",
    steps={
        "run": Step("read the titles, train with and without the loss, evaluate and report", ("--input",)),
        "evaluate": Step("score the last run's held-out decodes and probes, with intervals"),
        "report": Step("one HTML page on the last evaluation, with sample decodes"),
    },
    options={"--input": several("PATH", "a table of titles, such as movies.csv, or a list with one a line")},
)
