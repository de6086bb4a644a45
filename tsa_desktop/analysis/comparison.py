"""Export any part of a method comparison as an image or a table."""

from dataclasses import replace
from pathlib import Path

from tsa_desktop.analysis.export import LATEX_SUFFIX, save_table
from tsa_desktop.domain.comparisons import (
    COMPARISON_CHART_TITLES,
    COMPARISON_EXPORT_PARTS,
    IMAGE_SUFFIXES,
    Chart,
    Comparison,
    DataTable,
    build_confusion_table,
    build_group_table,
    build_per_label_table,
    build_summary_table,
)
from tsa_desktop.domain.errors import InvalidArgumentError
from tsa_desktop.domain.imports import EXPORT_FORMATS
from tsa_desktop.io.writers import write_table
from tsa_desktop.modeling.comparison.results import (
    build_fold_table,
    build_prediction_table,
    evaluate_by_group,
)
from tsa_desktop.store.connection import Store

_ROW_BUILDERS = {"folds": build_fold_table, "predictions": build_prediction_table}


def export_comparison(
    store: Store, comparison: Comparison, path: Path, part: str, chart: Chart
) -> None:
    """Save `part` of `comparison` in the format that the suffix of `path` selects.

    An empty `part` means "bars" for an image and "table" otherwise.
    """
    suffix = path.suffix.lower()
    part = part or ("bars" if suffix in IMAGE_SUFFIXES else "table")
    if part not in COMPARISON_EXPORT_PARTS:
        raise InvalidArgumentError(
            f'A comparison has no part "{part}". Use one of: {", ".join(COMPARISON_EXPORT_PARTS)}.'
        )
    supported_suffixes = [*IMAGE_SUFFIXES] if part in COMPARISON_CHART_TITLES else []
    if part not in ("bars", "roc", "precision-recall"):
        supported_suffixes += EXPORT_FORMATS
        if part not in _ROW_BUILDERS:
            supported_suffixes.append(LATEX_SUFFIX)
    if suffix not in supported_suffixes:
        raise InvalidArgumentError(
            f'Cannot export part "{part}" as {path.name}: '
            f"end the name in {', '.join(supported_suffixes)}."
        )
    if suffix in IMAGE_SUFFIXES:
        from tsa_desktop.analysis.charts.comparison import build_comparison_drawer
        from tsa_desktop.analysis.charts.figure import save_figure

        save_figure(build_comparison_drawer(store, comparison, replace(chart, kind=part)), path)
    elif part in _ROW_BUILDERS:
        probability_types = {f"p_{name}": float for name in comparison.task.label_names}
        write_table(path, *_ROW_BUILDERS[part](store, comparison), probability_types)
    else:
        save_table(_build_table(store, comparison, part, chart), comparison.heading, path)


def _build_table(store: Store, comparison: Comparison, part: str, chart: Chart) -> DataTable:
    if part == "groups":
        group_results = evaluate_by_group(store, comparison, chart.column, chart.keywords)
        return build_group_table(comparison, group_results, chart.measure)
    if part == "confusion":
        return build_confusion_table(comparison, chart.method)
    if part == "table":
        return build_summary_table(comparison)
    return build_per_label_table(comparison)
