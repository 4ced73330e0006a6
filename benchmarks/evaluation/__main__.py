"""Prints the tables of docs/evaluation.md."""

import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from benchmarks.evaluation import calibration, recorded
from benchmarks.evaluation.beliefs import BELIEF_FAMILIES
from benchmarks.evaluation.cases import Case, generate
from benchmarks.evaluation.rules import CLOSURE_RULES, LOOP_RULES, Rule, driftline
from benchmarks.evaluation.scores import Score, table
from benchmarks.evaluation.talk_runs import TALK_FAMILIES
from benchmarks.evaluation.tiers import NAME_COLUMNS, TIER_COLUMNS, Tiers
from benchmarks.evaluation.tool_runs import TOOL_FAMILIES
from benchmarks.workloads import CORPUS
from driftline.processor.embeddings import embedding_enricher

# The rules were developed on seeds below 100.
REPORTED_SEED = 1000
_COLUMNS = ("Found", "False pages", "Median delay")

Corpus = tuple[str, Iterable[Case], dict[str, Rule]]


class Table(StrEnum):
    TIERS = "tiers"
    SEEN = "seen"
    RULES = "rules"
    FAMILIES = "families"
    CALIBRATION = "calibration"
    FLEET = "fleet"
    RISK = "risk"


_USUAL = (Table.TIERS, Table.RULES, Table.CALIBRATION, Table.FLEET, Table.RISK)


def main(
    tables: Annotated[
        list[Table] | None,
        typer.Option("--table", help="Repeatable. By default all but seen and families."),
    ] = None,
    seed: Annotated[int, typer.Option(help="For the generated runs.")] = REPORTED_SEED,
    runs: Annotated[int, typer.Option(min=1, help="Generated runs of each family.")] = 100,
    families: Annotated[bool, typer.Option("--families", help="The same as --table families.")] = False,
    corpus: Annotated[Path, typer.Option(help="The recorded runs.")] = CORPUS,
    embeddings: Annotated[str, typer.Option(help="The model for the calibration table, or off.")] = "auto",
) -> None:
    """Measure recall, false pages and delay."""
    if not corpus.is_dir():
        print(f"no corpus at {corpus}, so only the generators are measured", file=sys.stderr)
    for name in tables or ([Table.FAMILIES] if families else _USUAL):
        if corpus.is_dir() or name in (Table.RULES, Table.FAMILIES):
            for header, rows in _tables(name, corpus, _corpora(corpus, seed, runs), embeddings):
                print(f"{table(header, rows)}\n", flush=True)


def _tables(
    name: Table, corpus: Path, corpora: Iterable[Corpus], embeddings: str
) -> Iterator[tuple[Sequence[str], Iterable[list[str]]]]:
    match name:
        case Table.TIERS | Table.SEEN:
            tiers = Tiers(corpus, unseen=name is Table.TIERS)
            yield TIER_COLUMNS, tiers.by_source()
            yield NAME_COLUMNS, tiers.by_name()
        case Table.RULES:
            yield ("Corpus", "Rule", *_COLUMNS), _by_rule(corpora)
        case Table.FAMILIES:
            yield ("Corpus", "Family", *_COLUMNS), _by_family(corpora)
        case Table.CALIBRATION:
            header = ("Source", "Successful runs", "Signals", "Breach the defaults", "Breach a fit for 5 %")
            yield header, _calibrations(corpus, embeddings)
        case Table.FLEET | Table.RISK:
            # Only these need scikit-learn.
            from benchmarks.evaluation import across_runs

            if name is Table.FLEET:
                yield across_runs.FLEET_COLUMNS, across_runs.fleet_rows(corpus)
            else:
                yield across_runs.RISK_COLUMNS, across_runs.risk_rows(corpus)


def _corpora(corpus: Path, seed: int, runs: int) -> Iterator[Corpus]:
    yield "Belief families (generated)", generate(BELIEF_FAMILIES, seed, runs), CLOSURE_RULES
    if corpus.is_dir():
        yield "Closure corpus (generated)", recorded.closure_runs(corpus), CLOSURE_RULES
        yield "calibrate_debate (real)", recorded.debates(corpus), CLOSURE_RULES
        yield "social_lab (real)", recorded.social_debates(corpus), CLOSURE_RULES
    yield "Tool families (generated)", generate(TOOL_FAMILIES, seed, runs), LOOP_RULES
    yield "Talk families (generated)", generate(TALK_FAMILIES, seed, runs), LOOP_RULES
    if corpus.is_dir():
        yield "Four tool sources (real)", recorded.outcomes(corpus), LOOP_RULES
        yield "who_and_when (real)", recorded.outcomes(corpus, ("who_and_when",)), LOOP_RULES


def _by_rule(corpora: Iterable[Corpus]) -> Iterator[list[str]]:
    for name, cases, rules in corpora:
        print(f"measuring {name}", file=sys.stderr)
        scores = {rule: Score() for rule in rules}
        for case in cases:
            for rule, score in scores.items():
                score.add(case, rules[rule](case.turns))
        for index, (rule, score) in enumerate(scores.items()):
            yield ["" if index else name, rule, *score.cells]


def _by_family(corpora: Iterable[Corpus]) -> Iterator[list[str]]:
    for name, cases, _ in corpora:
        scores = defaultdict[str, Score](Score)
        for case in cases:
            scores[case.family].add(case, driftline(case.turns))
        for index, (family, score) in enumerate(scores.items()):
            yield ["" if index else name, family, *score.cells]


def _calibrations(corpus: Path, embeddings: str) -> Iterator[list[str]]:
    enricher = embedding_enricher(embeddings)
    for source in recorded.TOOL_SOURCES:
        print(f"calibrating on {source}", file=sys.stderr)
        result = calibration.held_out(corpus, source, [enricher] if enricher else [])
        counts = (result.runs, result.signals, result.default_breaches)
        yield [source, *map(str, counts), f"{100 * result.breach_rate:.1f} %"]


if __name__ == "__main__":
    typer.run(main)
