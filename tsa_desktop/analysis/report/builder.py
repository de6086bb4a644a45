"""Build a report and write it to a file."""

from pathlib import Path

from tsa_desktop.analysis.export import write_output_atomically
from tsa_desktop.analysis.facets import get_facet
from tsa_desktop.analysis.query import ScopedQuery
from tsa_desktop.analysis.report import background, context, methods, results
from tsa_desktop.analysis.report.anonymization import ReportMasker
from tsa_desktop.analysis.report.document import Document, ReportOptions
from tsa_desktop.analysis.shares import NO_TWEETS_MESSAGE
from tsa_desktop.analysis.word_index import get_term_index
from tsa_desktop.domain.charts import (
    AUTHOR_FACET,
    AUTO_PERIOD,
    FIELD_PREFIX,
    REPORT_SUFFIXES,
    TIME_PERIODS,
    WORD_FACET,
    EmptyChartError,
)
from tsa_desktop.domain.errors import InvalidArgumentError
from tsa_desktop.domain.formatting import sanitize_text
from tsa_desktop.domain.release import APP_NAME, __version__
from tsa_desktop.domain.serialization import get_utc_timestamp
from tsa_desktop.io.anonymization import is_author_field
from tsa_desktop.store import meta

_MASKED_QUOTES_NOTE = (
    "Account names, links and e-mail addresses are masked, but a quoted tweet can still be found "
    "by searching for it."
)
_SAMPLE_PROJECT_NOTE = (
    "This is the sample project: model-written tweets, model-labelled, with simulated votes. "
    "Do not quote its figures."
)


def write_report(query: ScopedQuery, options: ReportOptions, path: Path) -> None:
    """Build the report and write it atomically, as PDF or HTML by the suffix of `path`."""
    _validate_request(query, options, path)
    with write_output_atomically(path) as temporary_path:
        document = build_document(query, options)
        query.progress.start_stage("Writing the report")
        title = sanitize_text(document.mask_user_input(options.title))
        if path.suffix.lower() == ".pdf":
            from tsa_desktop.analysis.report.pdf import render_pdf

            temporary_path.write_bytes(render_pdf(title, document.blocks))
        else:
            from tsa_desktop.analysis.report.html import render_html

            temporary_path.write_text(render_html(title, document.blocks), "utf-8")


def _validate_request(query: ScopedQuery, options: ReportOptions, path: Path) -> None:
    if path.suffix.lower() not in REPORT_SUFFIXES:
        raise InvalidArgumentError(
            f"Cannot save a report as {path.name}: end the name in {' or '.join(REPORT_SUFFIXES)}."
        )
    if options.period not in (AUTO_PERIOD, *TIME_PERIODS):
        raise InvalidArgumentError(
            f'There is no period "{options.period}". Use one of: {", ".join(TIME_PERIODS)}.'
        )
    if not len(query.included_rows):
        raise EmptyChartError("There are no tweets. Import some first.")
    if not len(query.rows):
        raise EmptyChartError(NO_TWEETS_MESSAGE)
    for key in (get_facet(query, key).key for key in options.fields):
        is_author = key == AUTHOR_FACET or (
            key.startswith(FIELD_PREFIX) and is_author_field(key.removeprefix(FIELD_PREFIX))
        )
        if is_author and not options.keep_names:
            raise InvalidArgumentError(
                f'A comparison by "{key.removeprefix(FIELD_PREFIX)}" groups tweets by account and '
                "shows their names. Keep the names, or omit that field. No report was written."
            )


def build_document(query: ScopedQuery, options: ReportOptions) -> Document:
    """Return a `Document` with all sections of the report."""
    get_term_index(query, WORD_FACET)
    query.progress.start_stage("Computing statistics")
    summaries = context.collect_task_summaries(query)
    query.progress.start_stage("Drawing the charts")
    masker = None if options.keep_names else ReportMasker(query, options.fields)
    document = Document(query, options, masker)
    document.add_paragraph(
        f"Made on {get_utc_timestamp()[:10]} with {APP_NAME} {__version__}.",
        _MASKED_QUOTES_NOTE if options.include_quotes and not options.keep_names else None,
        _SAMPLE_PROJECT_NOTE if meta.get_value(query.store, "sample") else None,
        style="note",
    )
    methods.add_summary_section(document, summaries)
    background.add_data_section(document)
    for add_section in (
        background.add_labelling_section,
        background.add_models_section,
        results.add_trend_sections,
        results.add_topics_section,
        results.add_group_sections,
        results.add_words_section,
        methods.add_methods_section,
        background.add_guidelines_appendix,
    ):
        add_section(document, summaries)
    return document
