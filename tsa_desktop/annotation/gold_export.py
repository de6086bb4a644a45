"""Export a gold set as three files: its labels, its votes and a Markdown data sheet."""

import re
from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from tsa_desktop.domain.agreement import Agreement
from tsa_desktop.domain.formatting import format_cell, format_count
from tsa_desktop.domain.gold import AGGREGATION_RULES, GoldExportReport, GoldSet
from tsa_desktop.domain.release import APP_NAME, __version__
from tsa_desktop.io.anonymization import create_name_masker
from tsa_desktop.io.overwrite_guard import check_sidecar_path, record_sidecar
from tsa_desktop.io.writers import validate_export_path, write_table
from tsa_desktop.jobs.progress import Progress
from tsa_desktop.store import meta
from tsa_desktop.store.connection import Store
from tsa_desktop.store.files import write_file_atomically
from tsa_desktop.store.gold import read_gold_rows, read_gold_votes
from tsa_desktop.text.masking import NameMasker

_SAMPLE_NOTICE = "This is the sample: model-written tweets, model-labelled, with simulated votes."
_MARKDOWN_SYNTAX_PATTERN = re.compile(r"[\\`*_\[\]<>|&#~]")


def export_gold_set(
    store: Store,
    gold_set: GoldSet,
    path: Path,
    *,
    test_pks: Container[int],
    seed: int,
    include_texts: bool,
    include_names: bool,
    progress: Progress,
) -> GoldExportReport:
    """Write the labels of `gold_set` to `path`, and its votes and data sheet next to it.

    `test_pks` are the tweets of the test split made with `seed`. No file appears until all three
    are written.
    """
    validate_export_path(path)
    votes_path = path.parent / f"{path.stem}-votes{path.suffix}"
    data_sheet_path = path.parent / f"{path.stem}-data-sheet.md"
    check_sidecar_path(votes_path)
    check_sidecar_path(data_sheet_path)
    progress.start_stage("Reading the gold set")
    gold_name = gold_set.name
    if not include_names:
        gold_set = _anonymize_gold_set(gold_set, create_name_masker(store))
    task = gold_set.task
    tweet_columns = ["id", "text"] if include_texts else ["id"]
    label_names = {label.id: label.name for label in task.labels}
    tweet_cells, label_rows = {}, []
    split_counts: dict[str, Counter[str]] = {"train": Counter(), "test": Counter()}
    for pk, tweet_id, text, label_id, is_ruled in read_gold_rows(store, gold_set):
        tweet_cells[pk] = [tweet_id, text] if include_texts else [tweet_id]
        if label_id:
            label = label_names[label_id]
            split = "test" if pk in test_pks else "train"
            decided_by = "ruling" if is_ruled else gold_set.rule
            split_counts[split][label] += 1
            label_rows.append([*tweet_cells[pk], label, split, decided_by])
    votes = read_gold_votes(store, gold_set)

    def iter_vote_rows() -> Iterator[list[str]]:
        for pk, annotator_index, label_index in votes:
            progress.advance()
            yield [
                *tweet_cells[pk],
                task.name,
                gold_set.annotators[annotator_index],
                task.labels[label_index].name,
            ]

    def write_rows(target: Path, columns: Sequence[str], rows: Iterable[list[str]]) -> None:
        write_table(target, [*tweet_columns, *columns], rows)

    progress.start_stage("Writing the gold set", len(votes))
    validate_export_path(votes_path, len(votes))
    with (
        write_file_atomically(data_sheet_path) as temporary_data_sheet_path,
        write_file_atomically(votes_path) as temporary_votes_path,
    ):
        data_sheet = _render_data_sheet(
            gold_set, split_counts, seed, is_sample=meta.get_value(store, "sample") is not None
        )
        temporary_data_sheet_path.write_text(data_sheet, encoding="utf-8")
        write_rows(temporary_votes_path, ["task", "annotator", "label"], iter_vote_rows())
        write_rows(path, [f"{task.name}_gold", "split", "decided_by"], label_rows)
    record_sidecar(votes_path)
    record_sidecar(data_sheet_path)
    split_sizes = {split: counts.total() for split, counts in split_counts.items()}
    return GoldExportReport(
        gold_name, str(path), str(votes_path), str(data_sheet_path), split_sizes, len(votes)
    )


def _anonymize_gold_set(gold_set: GoldSet, masker: NameMasker) -> GoldSet:
    all_names = (*gold_set.annotators, *gold_set.annotators_left_out)
    pseudonyms = {name: f"annotator {number}" for number, name in enumerate(all_names, 1)}
    if agreement := gold_set.agreement:
        pairs = tuple(
            replace(pair, first=pseudonyms[pair.first], second=pseudonyms[pair.second])
            for pair in agreement.pairs
        )
        agreement = replace(agreement, pairs=pairs)
    return replace(
        gold_set,
        name=masker.mask_all(gold_set.name),
        task=replace(gold_set.task, guidelines=masker.mask_all(gold_set.task.guidelines)),
        retired_rounds=tuple(map(masker.mask_all, gold_set.retired_rounds)),
        annotators=tuple(pseudonyms[name] for name in gold_set.annotators),
        annotators_left_out=tuple(pseudonyms[name] for name in gold_set.annotators_left_out),
        agreement=agreement,
    )


def _render_data_sheet(
    gold_set: GoldSet, split_counts: Mapping[str, Counter[str]], seed: int, *, is_sample: bool
) -> str:
    """Return a Markdown description of how `gold_set` was made.

    `split_counts` maps the name of each split to its label counts.
    """
    task = gold_set.task
    ordering = "ordered" if task.ordered else "unordered"
    blocks = [
        f"# Gold set {_escape_markdown(gold_set.name)}",
        f"{format_count(gold_set.size, 'tweet')} labelled for {_escape_markdown(task.name)}, with "
        f"{len(task.labels)} {ordering} labels. Frozen at {gold_set.created_at}, and exported by "
        f"{APP_NAME} {__version__}.",
        *([_SAMPLE_NOTICE] if is_sample else []),
        "## Rule",
        f"{gold_set.rule.title()}. {AGGREGATION_RULES[gold_set.rule]} A ruling by the lead "
        "overrides the votes. A tweet that is tied or short of votes gets no label.",
        f"Quorum: {', '.join(map(str, gold_set.quorums))}.",
        "## Counts",
        _render_table(["", "Tweets"], gold_set.outcome_counts.items()),
        f"The set leaves out {gold_set.left_out_share:.1%} of the tweets that had votes or a "
        "ruling. Disputed tweets are the hard ones, so a model measured on the rest looks better "
        "than it would on all.",
        _render_table(
            ["Label", "Tweets", "Share", *(split.title() for split in split_counts)],
            (
                [
                    name,
                    count,
                    f"{count / gold_set.size:.1%}",
                    *(counts[name] for counts in split_counts.values()),
                ]
                for name, count in gold_set.labels.items()
            ),
        ),
        f"The split is that of a training run with seed {seed}: stratified by label, with all "
        "duplicates and near duplicates of a text in the same split.",
        "## Annotators",
        f"{format_count(gold_set.votes, 'vote')} by "
        f"{format_count(len(gold_set.annotators), 'annotator')}: "
        f"{_format_names(gold_set.annotators)}.",
        f"Left out: {_format_names(gold_set.annotators_left_out)}. "
        f"Retired rounds: {_format_names(gold_set.retired_rounds)}.",
        *(_render_agreement_section(gold_set.agreement) if gold_set.agreement else ()),
        f"## Guidelines, version {task.guidelines_version}",
        _render_code_block(task.guidelines) if task.guidelines.strip() else "None were written.",
    ]
    return "\n\n".join(blocks) + "\n"


def _render_agreement_section(agreement: Agreement) -> Iterator[str]:
    yield "## Agreement"
    if not agreement.tweets:
        yield "No tweet has votes from two people, so agreement was not measured."
        return
    yield (
        f"Over all {format_count(agreement.tweets, 'tweet')} with two votes or more, those without "
        "a label included, and before any ruling. The interval is a jackknife over tweets."
    )
    yield _render_table(
        ["Measure", "Value", "95% interval"],
        [
            [agreement.alpha_title, agreement.krippendorff_alpha, agreement.interval_text],
            ["Fleiss' κ", agreement.fleiss_kappa, None],
            ["Pairs of votes that agree", f"{agreement.observed:.1%}", None],
        ],
    )
    yield _render_table(
        ["Label", "Votes", "α against the rest", "Most confused with"],
        ([row.label, row.votes, row.alpha, row.confused_with] for row in agreement.labels),
    )
    yield _render_table(
        ["Annotator", "Annotator", "Shared tweets", agreement.kappa_title],
        ([pair.first, pair.second, pair.tweets, pair.kappa] for pair in agreement.pairs),
    )


def _render_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [
        header,
        ["---"] * len(header),
        *([_escape_markdown(cell) for cell in row] for row in rows),
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _escape_markdown(value: object) -> str:
    return _MARKDOWN_SYNTAX_PATTERN.sub(r"\\\g<0>", format_cell(value))


def _format_names(names: Sequence[str]) -> str:
    return ", ".join(map(_escape_markdown, names)) or "none"


def _render_code_block(text: str) -> str:
    fence = "`" * max([3, *(len(backticks) + 1 for backticks in re.findall("`+", text))])
    return f"{fence}markdown\n{text.strip()}\n{fence}"
