"""The steps of the ratings job: read, call, validate, publish."""

from argparse import Namespace
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from foretell import console, history, inputs, storage, tables
from foretell.arrivals import Arrivals
from foretell.errors import DataError, UsageError
from foretell.profiles import Profile
from foretell.ratings import census, ids, layout, newcomers, scores, serving, shelves, training, warmth
from foretell.ratings.factors import Side
from foretell.ratings.intake import Intake
from foretell.ratings.model import Model
from foretell.ratings.serving import Stored
from foretell.ratings.settings import RatingsSettings
from foretell.run import Draft, Run
from foretell.storage import Location
from foretell.store import Publication

_SHOWN = 10  # rows of a list on the console
_REASONS = 3

Files = Sequence[Location]
Limits = Mapping[str, Files]  # the files of --allow and --deny


def execute(run: Run, arguments: Namespace) -> None:
    test = inputs.list_files(arguments.test or [])
    titles, new_ratings = _one_file(arguments.titles), _one_file(arguments.new_ratings)
    limits = {"allow": _one_file(arguments.allow), "deny": _one_file(arguments.deny)}
    own = [*inputs.own_files(arguments), *limits["allow"], *limits["deny"]]
    files = inputs.list_files(arguments.input or [], without=[*test, *titles, *own])
    match arguments.step:
        case "run":
            run_all(run, files, titles, test, limits, arguments.append, arguments.warm)
        case "ingest":
            ingest(run, files, titles, test, arguments.append)
        case "train":
            train(run, run.latest("ratings/ingest"), test, arguments.warm)
        case "evaluate":
            evaluate(run, _latest_model(run))
        case "recommend":
            recommend(run, _latest_model(run), titles, arguments.users or [], new_ratings, limits)
        case "report":
            report(run, _latest_model(run), titles, limits)
        case "predict":
            predict(run, _latest_model(run), files)
        case "similar":
            similar(run, _latest_model(run), titles, arguments.items or [], limits)


def _one_file(uri: str | None) -> list[Location]:
    files = inputs.list_files([uri] if uri else [])
    if len(files) > 1:
        raise UsageError(f"{uri} is {len(files)} files, where one is expected.")
    return files


def _latest_model(run: Run) -> Publication:
    trained = run.latest("ratings/train")
    if trained.manifest.upstream != run.store.name(run.latest("ratings/ingest")):
        console.say("The model was trained before the latest ingest. `ratings train` brings it up to date.")
    return trained


def _reading_like(run: Run, data: Publication) -> RatingsSettings:
    return history.inherit(run.settings.ratings, data, ("columns", "scale", "zeros", "day_first"))


def run_all(
    run: Run,
    files: Files,
    titles: Files,
    test: Files,
    limits: Limits | None = None,
    append: bool = False,
    warm: bool = False,
) -> None:
    trained = train(run, ingest(run, files, titles, test, append), warm=warm)
    evaluate(run, trained)
    recommend(run, trained, limits=limits)
    report(run, trained, limits=limits)


def ingest(run: Run, files: Files, titles: Files = (), test: Files = (), append: bool = False) -> Publication:
    def work(draft: Draft, found: Arrivals) -> Profile:
        base = found.base
        settings = _reading_like(run, base) if base else run.settings.ratings
        intake = Intake(draft, settings, counted := _counted(settings, found.new, base))
        named = intake.titles(titles[0]) if titles else _titles_of(base) if base else None
        (users, items), profile = intake.ratings(found, named["item"].combine_chunks() if named else None, run.today)
        if test:
            intake.test(test, dict(draft.details["histogram"]), users.ids, items.ids)
        intake.items(named, items.ids)
        intake.gate.close()
        draft.settings = settings
        draft.counts |= {"users": len(users.ids), "items": len(items.ids)}
        low, high = draft.details["scale"]
        values = f"with no ratings: plays or clicks, up to {high:g} a row" if counted else f"rated {low:g} to {high:g}"
        console.say(f"  {len(users.ids):,} users and {len(items.ids):,} items, {values}")
        return profile

    return history.ingest(run, "ratings/ingest", work, {"input": files, "titles": titles, "test": test}, append)


def _counted(settings: RatingsSettings, files: Files, base: Publication | None) -> bool:
    """Whether the values are plays or clicks."""
    if base and not (files and base.manifest.details["counted"]):
        return bool(base.manifest.details["counted"])
    counted = settings.model == "implicit" or (
        not settings.model and all(layout.holds_counts(file, settings.columns) for file in files)
    )
    if base and not counted:
        raise UsageError("The last ingest has plays or clicks. To add these files as such, set ratings.model=implicit.")
    return counted


def _titles_of(data: Publication) -> pa.Table | None:
    items = tables.read(data["items"])
    return items.filter(items["title"].is_valid()) or None


def train(run: Run, data: Publication, test: Files = (), warm: bool = False) -> Publication:
    earlier = warmth.source(run, data) if warm else None

    def work(draft: Draft) -> None:
        held_out = data["test"] if "test" in data.manifest.outputs else None
        draft.details["probe"] = data.manifest.details.get("probe", False)
        if test and held_out:
            raise UsageError("The latest ingest has its own --test. Leave it out here, or ingest again.")
        if test:
            intake = Intake(draft, _reading_like(run, data), data.manifest.details["counted"])
            users, items = census.take(draft.spark.sparkContext, data["ratings"])
            intake.test(test, dict(data.manifest.details["histogram"]), users.ids, items.ids)
            intake.gate.close()
            held_out = draft.folder / "test"
        checkpoints = run.checkpoints(data, list(map(storage.fingerprint, test)), earlier and earlier.folder.name)
        training.train(draft, data, held_out, run.settings.ratings, checkpoints, earlier)
        checkpoints.clear()

    return run.step("ratings/train", work, data, {"test": test}, warm or None, also=[earlier] if earlier else [])


def evaluate(run: Run, trained: Publication) -> Publication:
    details = trained.manifest.details

    def work(draft: Draft) -> None:
        found = scores.of(draft.spark.sparkContext, trained["predictions"], details)
        draft.counts |= found.counts
        draft.metrics |= found.metrics | ({"rmse_cinematch": scores.CINEMATCH_RMSE} if details["probe"] else {})

    evaluation = run.step("ratings/evaluate", work, trained)
    run.summary.outputs["predictions"] = str(trained["predictions"])
    for rows, remarks in scores.sheets(scores.Scores(evaluation.manifest.counts, evaluation.manifest.metrics), details):
        console.table(rows)
        for remark in remarks:
            console.say(f"  {remark}")
    return evaluation


def recommend(
    run: Run,
    trained: Publication,
    titles: Files = (),
    users: Sequence[str] = (),
    new_ratings: Files = (),
    limits: Limits | None = None,
    variant: str = "",
) -> Publication:
    settings = _reading_like(run, run.store.upstream(trained))
    if users and new_ratings:
        raise UsageError("Give --users or --new-ratings, not both.")
    if settings.alignment is not None and trained.manifest.details["model"] == "implicit":
        raise UsageError("ratings.alignment weighs the terms of a rating, and the implicit model has none.")
    partial = bool(users or new_ratings)
    reasons = _REASONS * partial if settings.reasons is None else settings.reasons

    def work(draft: Draft) -> None:
        intake = Intake(draft, settings)
        stored = _stored(run, trained, intake, titles, limits)
        recommender, catalogue = stored.open()
        if not recommender.terms.choices and settings.alignment is None:
            console.say("  lists are by predicted rating, which favours obscure items: see ratings.choice_rank")
        table, rows = draft.table("recommendations"), 0
        if new_ratings:
            others = newcomers.fold_in(new_ratings[0], recommender, catalogue, settings, intake.gate)
        else:
            known = stored.model.ids(Side.USER)
            wanted = ids.like(pa.array(users, pa.string()).unique(), known)
            rows = serving.recommend(
                draft.spark.sparkContext, stored, wanted if users else None, settings, reasons, table
            )
            others = recommender.strangers(wanted.filter(ids.positions(wanted, known) < 0))
            for user in others.factors.ids.to_pylist():
                console.say(f"  the model does not know {user}, who gets the `popular` list")
        if len(others.factors.ids):
            alignment = settings.alignment if new_ratings else None
            rows += table.write("others", recommender.recommend(others, settings.top, alignment, reasons))
        low, high = stored.model.terms.scale
        draft.accept(table, rows, top=settings.top, low=low, high=high)
        popular = draft.table("popular")
        draft.accept(popular, popular.write("00000", recommender.popular(settings.top)), top=settings.top)
        intake.gate.close()
        draft.counts["recommendations"] = rows

    files = {"titles": titles, "new": new_ratings, **_given(limits)}
    lists = run.step("ratings/recommend", work, trained, files, users, variant or "-some" * partial)
    if partial:
        _show(lists["recommendations"], "user", "item")
    console.say(f"  {lists.manifest.counts['recommendations']:,} recommendations: {lists['recommendations']}")
    return lists


def similar(
    run: Run, trained: Publication, titles: Files, names: Sequence[str], limits: Limits | None = None
) -> Publication:
    top = run.settings.ratings.top

    def work(draft: Draft) -> None:
        intake = Intake(draft, run.settings.ratings)
        stored = _stored(run, trained, intake, titles, limits)
        recommender, catalogue = stored.open()
        directions = recommender.directions()
        if not directions.shape[1]:
            raise UsageError("A model of rank 0 has no vectors to compare. Train with ratings.rank above 0.")
        chosen = []
        for name in names:
            index = catalogue.find(name)
            if isinstance(index, str):
                raise UsageError(f"--items {name}: {index}.")
            if index >= catalogue.modelled or not directions[index].any():
                raise UsageError(f"The model has learned nothing of {catalogue.label(index)} to compare it by.")
            chosen.append(index)
        table = draft.table("similar")
        indexes = np.array(list(dict.fromkeys(chosen)) or range(catalogue.modelled))
        draft.accept(table, serving.similar(draft.spark.sparkContext, stored, indexes, top, table), top=top)
        intake.gate.close()

    lists = run.step(
        "ratings/similar", work, trained, {"titles": titles, **_given(limits)}, names, variant="-some" * bool(names)
    )
    if names:
        _show(lists["similar"], "item", "neighbour")
    console.say(f"  neighbours: {lists['similar']}")
    return lists


def predict(run: Run, trained: Publication, files: Files) -> Publication:
    def work(draft: Draft) -> None:
        intake = Intake(draft, _reading_like(run, run.store.upstream(trained)))
        model, table = Model.open(trained.folder), draft.table("predictions")
        pairs = intake.pairs(files, *map(model.ids, Side))
        rows, known = serving.predict(draft.spark.sparkContext, model, pairs, table)
        draft.accept(table, rows, low=model.terms.limits[0], high=model.terms.limits[1])
        intake.gate.close()
        draft.counts["unknown"] = rows - known

    predictions = run.step("ratings/predict", work, trained, {"input": files})
    counts = predictions.manifest.counts
    console.say(f"  {counts['unknown']:,} pairs have a user or an item that the model does not know")
    console.say(f"  {counts['accepted']:,} predictions: {predictions['predictions']}")
    return predictions


def report(run: Run, trained: Publication, titles: Files = (), limits: Limits | None = None) -> Publication:
    def work(draft: Draft) -> None:
        from foretell.ratings.report import write  # matplotlib and scikit-learn take seconds to import

        intake = Intake(draft, run.settings.ratings)
        lists = run.store.latest("ratings/recommend", made_from=trained)
        made = [run.store.upstream(trained), trained, *filter(None, [lists])]
        write(draft, made, _stored(run, trained, intake, titles, limits), run.settings.ratings)
        intake.gate.close()

    page = run.step("ratings/report", work, trained, {"titles": titles, **_given(limits)})
    console.say(f"  {page['report']}")
    return page


def _stored(run: Run, trained: Publication, intake: Intake, titles: Files, limits: Limits | None = None) -> Stored:
    """The model, with the titles that were ingested with its ratings unless others are given."""
    model = Model.open(trained.folder)
    items = intake.items(intake.titles(titles[0]), model.ids(Side.ITEM)) if titles else None
    stored = Stored(model, items or run.store.upstream(trained)["items"])
    for role, (file,) in _given(limits).items():
        recommender, catalogue = stored.open()
        named = shelves.read(file, role, catalogue)
        allowed = recommender.offered & (named if role == "allow" else ~named)
        if not allowed.any():
            raise DataError(f"--{role} {file} leaves no item that the model has learned anything of.")
        stored = replace(stored, allowed=allowed)
    return stored


def _given(limits: Limits | None) -> Limits:
    return {role: files for role, files in (limits or {}).items() if files}


def _show(folder: Location, owner: str, item: str) -> None:
    lists = tables.read(folder)
    for row in lists.filter(lists["rank"].to_numpy() <= _SHOWN)[: 3 * _SHOWN].to_pylist():
        if row["rank"] == 1:
            console.say(f"  {owner} {row[owner]}")
        value = row["score"] if row.get("prediction") is None else row["prediction"]
        console.say(f"  {row['rank']:4}  {value:5.2f}  {row['title'] or row[item]}")
        if row.get("because"):
            console.say(f"{'':17}because of {'; '.join(row['because'])}")
