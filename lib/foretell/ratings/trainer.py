"""Fit a model on the blocks, and choose on the validation fold whatever the settings leave open."""

import textwrap
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from typing import Any, TypeVar

import numpy as np

from foretell import console
from foretell.ratings import bayes, held_out, tuning
from foretell.ratings.als import Fit
from foretell.ratings.bayes import Chain
from foretell.ratings.biased import Biased, Penalty
from foretell.ratings.blocks import Blocks, Moments, as_written
from foretell.ratings.choices import Choices
from foretell.ratings.crew import Crew
from foretell.ratings.factors import Side
from foretell.ratings.fitted import Fitted
from foretell.ratings.rows import Fold
from foretell.ratings.saved import Saved
from foretell.ratings.settings import ModelName, RatingsSettings
from foretell.ratings.terms import Terms
from foretell.ratings.warmth import Start

_TRIAL_SWEEPS, _CHOICE_TRIAL_SWEEPS, _CHOICE_SWEEPS, _BASELINE_SWEEPS = 6, 4, 8, 3
_WARM_SWEEPS = 2
_FEWEST_VALIDATION_RATINGS = 200
_FEWEST_DRAWS, _MOST_DRAWS = 60, 400

Setting = TypeVar("Setting", Penalty, Choices)


@dataclass(frozen=True)
class Plan:
    """What tuning chose."""

    penalty: Penalty | None
    choices: Choices | None
    liking: float
    stretch: float = 1.0
    chain: Chain | None = None  # for the next fit to go on from
    start: Start | None = None  # the rows that it starts from, if it is warm

    @classmethod
    def of(cls, terms: Terms, start: Start) -> "Plan":
        """What an earlier model's tuning chose."""
        choices = replace(terms.choices, graded=False) if terms.choices else None
        return cls(terms.penalty, choices, terms.liking, terms.posterior.stretch if terms.posterior else 1, None, start)


@dataclass(frozen=True)
class Outcome:
    fitted: Fitted
    plan: Plan
    history: dict[str, Any]  # `sweeps`, with their objective if there is one and their error, and `stop`


@dataclass(frozen=True)
class Trainer:
    crew: Crew
    blocks: Blocks
    folds: list[Moments]
    settings: RatingsSettings
    model: ModelName
    trials: dict[str, list[dict[str, float]]] = field(default_factory=dict)

    def tune(self) -> Plan:
        can = self.folds[Fold.VALIDATION].count >= _FEWEST_VALIDATION_RATINGS
        plan = Plan(
            self._choose_penalty(can) if self.model == "als" else None,
            self._choose_choices(can) if self.settings.choice_length(self.model) else None,
            0 if self.model == "implicit" else tuning.USUAL_LIKING,
        )
        if not can or self.model == "implicit" or (self.model == "als" and not plan.choices):
            return plan
        trial = self.fit(Fold.FITTED, plan, "trial")
        plan = trial.plan
        if plan.choices:
            ndcg = [each.ndcg for each in held_out.relevance(self.crew, trial.fitted, tuning.LIKINGS)]
            plan = replace(plan, liking=tuning.LIKINGS[int(np.argmax(ndcg))] if any(ndcg) else plan.liking)
        if plan.chain:
            plan = replace(plan, stretch=held_out.stretch(self.crew, trial.fitted))
        trial.fitted.delete()
        return plan

    def fit(self, last: Fold, plan: Plan, label: str, brief: bool = False) -> Outcome:
        """On the folds up to `last`. On the first alone it is a trial: `brief`, and silent."""
        settings, terms, trial = self.settings, self._terms(last), last is Fold.FITTED
        fitted, chosen, start = Fitted(self.blocks, last, terms), None, plan.start or Start()
        if plan.choices:
            usual = _WARM_SWEEPS if plan.start else _CHOICE_TRIAL_SWEEPS if trial else _CHOICE_SWEEPS
            sweeps = settings.sweeps if self.model == "implicit" else usual
            choices = replace(plan.choices, mean=terms.mean, spread=terms.spread)
            chosen = self._als(last, choices, sweeps, "choices", start=start.choice)
            history = _history(chosen)
        if plan.penalty:
            sweeps = self._trial_sweeps if trial else settings.sweeps
            objective = Biased(terms.mean, terms.spread, terms.rank, plan.penalty)
            biased = self._als(last, objective, sweeps, label, start=start.rating)
            fitted, history = _with(replace(fitted, rating=biased.saved), penalty=plan.penalty), _history(biased)
        if self.model == "bayes":
            chain = self._sample(last, chosen, plan, label, brief or trial)
            means, posterior = chain.mean(self.crew)
            fitted = _with(
                replace(fitted, rating=means), posterior=posterior.model_copy(update={"stretch": plan.stretch})
            )
            sweeps_run = [{"squared_error": error * chain.ratings.count} for error in chain.errors[1::2]]
            stop = f"kept the mean of the last {chain.sweeps - chain.burn_in} draws"
            plan, history = replace(plan, chain=chain), {"sweeps": sweeps_run, "stop": stop}
        if chosen:
            if terms.rates:
                chosen = replace(chosen, objective=replace(choices, graded=True)).solve(self.crew, Side.USER, None)
            fitted = _with(replace(fitted, choice=chosen.saved), choices=chosen.objective, liking=plan.liking)
        if not trial:
            _tell(label, self._ratings(last).count, history)
        return Outcome(fitted, replace(plan, start=plan.start and Start(fitted.rating, fitted.choice)), history)

    def baseline(self) -> Fitted:
        return self._biased(Fold.VALIDATION, 0, tuning.BIASES_ONLY, _BASELINE_SWEEPS, exact_end=True)

    def _ratings(self, last: Fold) -> Moments:
        return sum(self.folds[: last + 1], Moments())

    def _terms(self, last: Fold) -> Terms:
        ratings = self._ratings(last)
        low, high = as_written(np.array([ratings.low, ratings.high], np.float32))
        rank = self.settings.length(self.model)
        return Terms(model=self.model, mean=ratings.mean, spread=ratings.spread, rank=rank, scale=(low, high))

    @property
    def _trial_sweeps(self) -> int:
        return min(_TRIAL_SWEEPS, self.settings.sweeps or _TRIAL_SWEEPS)

    def _als(
        self,
        last: Fold,
        objective: Biased | Choices,
        sweeps: int | None,
        label: str,
        exact_end: bool = True,
        start: tuple[Saved | None, ...] = (None, None),
    ) -> Fit:
        fit = Fit(self.blocks, last, objective, sweeps, exact_end)
        fit = replace(fit, saved=start, fewest=_WARM_SWEEPS) if any(start) else fit
        return self.crew.finish(fit, label, repr([last, objective, sweeps, exact_end]))

    def _biased(self, last: Fold, rank: int, penalty: Penalty, sweeps: int, exact_end: bool = False) -> Fitted:
        terms = self._terms(last)
        fit = self._als(last, Biased(terms.mean, terms.spread, rank, penalty), sweeps, "trial", exact_end)
        return _with(Fitted(self.blocks, last, terms, rating=fit.saved), rank=rank, penalty=penalty)

    def _sample(self, last: Fold, chosen: Fit | None, plan: Plan, label: str, brief: bool) -> Chain:
        """The more ratings, the less the draws differ, and the fewer are needed."""
        ratings, settings = self._ratings(last), self.settings
        sweeps = settings.sweeps or int(np.clip(250 * (1e6 / ratings.count) ** 0.3, _FEWEST_DRAWS, _MOST_DRAWS))
        sweeps = -(-sweeps // 3) if brief else sweeps
        rows = (plan.start or Start()).rating
        start = bayes.start(
            self.crew,
            self.blocks,
            last,
            ratings,
            settings.length(self.model),
            settings.seed,
            sweeps,
            chosen,
            plan.chain,
            rows,
        )
        return self.crew.finish(start, label, repr([last, plan.choices, sweeps]))

    def _choose_penalty(self, can: bool) -> Penalty:
        reg, base, rank = self.settings.reg, self.settings.reg_base, self.settings.length(self.model)
        if reg != "auto":
            return Penalty(base or 0, reg, base or 0, reg)

        def rmse(penalty: Penalty) -> float:
            trial = self._biased(Fold.FITTED, rank, penalty, self._trial_sweeps)
            found = held_out.rmse(self.crew, trial)
            trial.delete()
            return found

        spread = self.folds[Fold.FITTED].spread or 1
        return self._search("penalty", rmse if can and rank else None, lambda of: tuning.penalty(of, spread, base))

    def _choose_choices(self, can: bool) -> Choices:
        settings, ratings, counted = self.settings, self.folds[Fold.FITTED], self.model == "implicit"
        form = Choices(settings.choice_length(self.model), 0, 0, 0, ratings.mean, ratings.spread, counted)
        noise = sum((ratings.count / rows) ** 0.5 for rows in self.blocks.rated)
        each = settings.reg if counted and settings.reg != "auto" else None
        base = (settings.reg_base if each is None else settings.reg_base or 0) if counted else None

        def loss(choices: Choices) -> float:
            """Every validation pair is a hit here. How they were rated is for the model of ratings."""
            fit = self._als(Fold.FITTED, choices, _CHOICE_TRIAL_SWEEPS, "trial", exact_end=False)
            trial = Fitted(self.blocks, Fold.FITTED, self._terms(Fold.FITTED), choice=fit.saved)
            [found] = held_out.relevance(self.crew, _with(trial, model="implicit", choices=choices), [0])
            trial.delete()
            return -found.ndcg / max(found.people, 1)

        return self._search(
            "choices",
            loss if can else None,
            lambda of: tuning.choices(of, form, noise, settings.confidence, base, each),
        )

    def _search(
        self,
        name: str,
        error_of: Callable[[Setting], float] | None,
        search: Callable[[Callable[[Setting], float] | None], Setting],
    ) -> Setting:
        trials = self.trials.setdefault(name, [])
        with console.progress(f"tuning the {name}") as show:

            def recorded(setting: Setting) -> float:
                assert error_of
                error = error_of(setting)
                trials.append(asdict(setting) | {"score": abs(error)})
                show(len(trials), max(tuning.USUAL_TRIALS, len(trials) + 1))
                return error

            best = search(recorded if error_of else None)
        if trials:
            words = f"confidence {best.confidence:g}, penalty " if isinstance(best, Choices) else ""
            console.say(
                f"  {name}: {words}{best.base:g} + {best.each:g} × count, the best of {len(trials)} on validation rows"
            )
        return best


def _with(fitted: Fitted, **terms: object) -> Fitted:
    return replace(fitted, terms=fitted.terms.model_copy(update=terms))


def _history(fit: Fit) -> dict[str, Any]:
    return {"sweeps": [asdict(point) for point in fit.sweeps], "stop": fit.stop, "objective": fit.points[-1].objective}


def _tell(label: str, ratings: int, history: dict[str, Any]) -> None:
    words = f"  {label}: {ratings:,} ratings, {len(history['sweeps'])} sweeps"
    if "objective" not in history:
        console.say(f"{words} ({history['stop']})")
        return
    console.say(f"{words}, objective {history['objective']:,.1f} ({history['stop']})")
    objectives = "  ".join(f"{point['objective']:,.1f}" for point in history["sweeps"])
    console.say(textwrap.fill(f"by sweep: {objectives}", 100, initial_indent=" " * 4, subsequent_indent=" " * 14))
