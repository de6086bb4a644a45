"""The report's summary, caveats and methods. A step is described only if it was run."""

from collections.abc import Iterator, Sequence
from importlib.metadata import version

from tsa_desktop.analysis.correction import MIN_SAMPLE_SIZE
from tsa_desktop.analysis.report.background import describe_model, format_date_range
from tsa_desktop.analysis.report.context import TaskSummary
from tsa_desktop.analysis.report.document import Document, TextBlock, join_with_and, lowercase_first
from tsa_desktop.analysis.topics import corpus
from tsa_desktop.analysis.topics.statistics import compute_topic_statistics
from tsa_desktop.domain.charts import TASK_PREFIX, ChartData, SampleStatus, View, describe_filter
from tsa_desktop.domain.formatting import format_count
from tsa_desktop.domain.lexicons import LEXICON_TITLES
from tsa_desktop.domain.release import APP_NAME, __version__
from tsa_desktop.domain.tasks import get_task_spec
from tsa_desktop.domain.topics import DEFAULT_STOP_WORDS, TopicRun
from tsa_desktop.domain.tweets import TweetFilter
from tsa_desktop.store import columns, explore, lexicons, tweets

_REFERENCES = {
    "Angelopoulos et al. 2023": "Angelopoulos, Bates, Fannjiang, Jordan and Zrnic (2023). "
    "Prediction-powered inference. Science 382.",
    "Hoffman et al. 2010": "Hoffman, Blei and Bach (2010). Online learning for latent Dirichlet "
    "allocation. NIPS.",
    "Monroe et al. 2008": "Monroe, Colaresi and Quinn (2008). Fightin' words: lexical feature "
    "selection and evaluation for identifying the content of political conflict. Political "
    "Analysis 16.",
    "Röder et al. 2015": "Röder, Both and Hinneburg (2015). Exploring the space of topic coherence "
    "measures. WSDM.",
}


def _get_overall_shares(document: Document, summary: TaskSummary) -> ChartData | None:
    return (
        document.get_chart_data(View(of=TASK_PREFIX + summary.task.name)) if summary.model else None
    )


def _append_filter(text: str, where: TweetFilter) -> str:
    """Return `text` followed by the conditions of `where` in parentheses, if it has any."""
    conditions = describe_filter(where)
    return f"{text} ({conditions})" if conditions else text


def add_summary_section(document: Document, summaries: Sequence[TaskSummary]) -> None:
    """Add the tweet count, each task's overall shares, the largest topics and the caveats."""
    query = document.query
    scope_text = _append_filter(query.scope.format_tweet_count(len(query.rows)), query.scope.where)
    if date_range := format_date_range(query, query.rows):
        scope_text += f", dated {date_range}"
    document.add_heading("Summary")
    document.add_paragraph(f"The report covers {scope_text}.", style="item")
    for summary in summaries:
        if not (chart_data := _get_overall_shares(document, summary)):
            continue
        for group in chart_data.groups:
            points = [point for point in chart_data.points if point.group == group]
            shares_text = ", ".join(
                f"{point.name.lower()} {point.value:.1%}"
                + (f" ({point.low:.1%} to {point.high:.1%})" if point.is_corrected else "")
                for point in points
            )
            qualifier = "as raw model counts"
            if points[0].is_corrected:
                qualifier = "corrected with people's labels, with 95% intervals"
            title = f"{summary.task.title} in {group.lower()}" if group else summary.task.title
            document.add_paragraph(f"{title}, {qualifier}: {shares_text}.", style="item")
    if explore.has_topics(query.store):
        topics = sorted(
            compute_topic_statistics(query).topics, key=lambda statistics: -statistics.tweets
        )
        topic_descriptions = (
            f"“{statistics.topic.title.split(' ', 1)[1]}” ({statistics.share:.1%})"
            for statistics in topics[:3]
        )
        document.add_paragraph(
            f"The largest of {len(topics)} topics are {join_with_and(topic_descriptions)}.",
            style="item",
        )
    for caveat in _iter_caveats(document, summaries):
        document.add_paragraph(caveat, style="item")


def _iter_caveats(document: Document, summaries: Sequence[TaskSummary]) -> Iterator[str]:
    """Yield the caveats that a reader must know before quoting a result."""
    for summary in summaries:
        if not (chart_data := _get_overall_shares(document, summary)):
            continue
        task_name = summary.task.name
        predictions = summary.predictions
        if predictions.missing:
            tweet_count = predictions.predicted + predictions.missing
            yield (
                f"Caution: {task_name} was predicted for only {predictions.predicted:,} of the "
                f"project's {tweet_count:,} tweets, which need not be typical of the rest."
            )
        if not all(point.is_corrected for point in chart_data.points):
            untested_note = (
                "" if summary.evaluation else " The model has not been tested on these tweets."
            )
            yield (
                f"Caution: raw counts of {task_name} include the model's mistakes, and do not "
                f"estimate the labels that people would give.{untested_note}"
            )
        if predictions.label_changes:
            yield f"Caution: {lowercase_first(predictions.label_changes.message)}"
        if caution := get_task_spec(task_name).caution:
            yield f"Caution: {lowercase_first(caution)}"


def add_methods_section(document: Document, summaries: Sequence[TaskSummary]) -> None:
    """Add the methods, the software versions and the references that the text cites."""
    query, store = document.query, document.query.store
    document.add_heading("Methods")
    excluded_count = tweets.count_excluded_tweets(store)
    tweets_text = format_count(len(query.filtered_rows), "tweet")
    if date_range := format_date_range(query, query.filtered_rows):
        tweets_text += f" dated {date_range}"
    tweets_text = _append_filter(tweets_text, query.scope.where)
    exclusion_note = f", after excluding {excluded_count:,}" if excluded_count else ""
    document.add_paragraph(
        f"We analysed {tweets_text} with {APP_NAME} {__version__}{exclusion_note}.",
        "Copies of a text were counted once, at the earliest."
        if query.scope.distinct
        else "Every tweet was counted, copies and retweets included.",
        *(sentence for summary in summaries for sentence in _describe_task(document, summary)),
        *_describe_lexicons(document),
    )
    document.add_paragraph(
        *(_describe_topics(explore.get_topic_run(store)) if explore.has_topics(store) else ()),
        *_describe_word_analyses(document),
    )
    document.add_paragraph(
        "The project records its files, not how they were collected. The query, the source and "
        "the terms of use are for the authors to state, and the findings hold for these tweets "
        "alone.",
        style="note",
    )
    _add_reproducibility_section(document, summaries)
    body_text = " ".join(block.text for block in document.blocks if isinstance(block, TextBlock))
    if references := [
        reference for citation, reference in _REFERENCES.items() if f"({citation})" in body_text
    ]:
        document.add_heading("References", 2)
        for reference in references:
            document.add_paragraph(reference, style="note")


def _describe_task(document: Document, summary: TaskSummary) -> Iterator[str]:
    task, counts, alpha = summary.task, summary.counts, summary.agreement.krippendorff_alpha
    if summary.has_labels:
        labelled_count = counts.settled + counts.ruled + counts.disputed
        yield (
            f"{format_count(summary.annotator_count, 'annotator')} labelled "
            f"{format_count(labelled_count, 'tweet')} for {task.name} "
            f"({', '.join(task.label_names)})"
            + ("." if alpha is None else f"; {summary.agreement.alpha_title}, was {alpha:.2f}.")
        )
    if gold_set := summary.gold_set:
        yield f"The {gold_set.rule} rule gave a gold set of {format_count(gold_set.size, 'tweet')}."
    if not summary.model:
        return
    yield f"{task.title} was predicted for {format_count(summary.predictions.predicted, 'tweet')}."
    yield describe_model(summary.model)
    if changes := summary.predictions.label_changes:
        yield changes.message
    if evaluation := summary.evaluation:
        low, high = evaluation.macro_f1_interval
        yield (
            f"{evaluation.heading}, its macro F1 was {evaluation.macro_f1:.2f} (95% interval "
            f"{low:.2f} to {high:.2f}; {format_count(evaluation.tweets, 'tweet')})."
        )
    overall_shares = _get_overall_shares(document, summary)
    sample_status = summary.sample_status
    if not (overall_shares and overall_shares.is_corrected):
        yield "Its shares are raw counts of its predictions."
    elif sample_status.complete and sample_status.other_imports:
        import_ids = join_with_and(map(str, sample_status.sampled_imports))
        yield (
            f"Every text of import {import_ids} has people's labels, and the shares there are "
            "theirs. The other shares are raw counts of the model's predictions."
        )
    elif sample_status.complete:
        yield "Every text has people's labels, and the shares there are theirs."
    else:
        yield from _describe_correction(sample_status)


def _describe_correction(sample_status: SampleStatus) -> Iterator[str]:
    """Yield the sentences on how shares were estimated from the random sample."""
    estimation_method = "from those labels alone"
    if sample_status.helper:
        estimation_method = (
            "by prediction-powered inference (Angelopoulos et al. 2023) on "
            f"{sample_status.helper}, which were made without those labels and calibrated by "
            "regression on the sample"
        )
    sample_size = format_count(sample_status.drawn, "distinct text")
    yield (
        f"People labelled a random sample of {sample_size}, and shares were estimated "
        f"{estimation_method}."
    )
    strata = f"import, {sample_status.stratified_by}" if sample_status.stratified_by else "import"
    if sample_status.disputed:
        yield (
            f"Texts were weighted by {strata} and number of copies, and the "
            f"{sample_status.disputed:,} without a majority counted by their vote shares."
        )
    else:
        yield f"Texts were weighted by {strata} and number of copies."
    yield "Intervals are Wilson's, at the effective sample size, and reflect the sampling alone."
    if sample_status.other_imports:
        yield (
            f"Groups with fewer than {MIN_SAMPLE_SIZE} sampled texts or with tweets of unsampled "
            "imports show raw counts."
        )
    else:
        yield f"Groups with fewer than {MIN_SAMPLE_SIZE} sampled texts show raw counts."


def _describe_lexicons(document: Document) -> Iterator[str]:
    store = document.query.store
    titles_by_cut_points: dict[str, list[str]] = {}
    for name, title in LEXICON_TITLES.items():
        if columns.has_scores(store, name):
            cut_points = lexicons.get_cut_points(store, name).text
            titles_by_cut_points.setdefault(cut_points, []).append(title)
    for cut_points, titles in titles_by_cut_points.items():
        yield f"The scores of {join_with_and(titles)} were cut into five classes at {cut_points}."


def _describe_topics(run: TopicRun) -> Iterator[str]:
    dropped_description = join_with_and(
        f"{count:,} {reason}" for reason, count in run.set_aside.items()
    )
    corpus_text = _append_filter(format_count(run.texts, "distinct text"), run.settings.where)
    if dropped_description:
        corpus_text += f", leaving out {dropped_description}"
    yield (
        "Topics were found by online latent Dirichlet allocation (Hoffman et al. 2010) in gensim, "
        f"with symmetric priors, {run.passes} passes and seed {run.settings.seed}, on "
        f"{corpus_text}."
    )
    if not run.settings.spam:
        yield (
            f"A near copy shares {corpus.NEAR_DUPLICATE_JACCARD:.0%} of its words with another "
            "text, a list is mostly hashtags or has hardly a function word, and a flood is what "
            "one author wrote beyond "
            f"{corpus.MIN_AUTHOR_QUOTA} texts and {corpus.AUTHOR_QUOTA_SHARE:.1%} of all."
        )
    terms = "lower-case lemmas"
    if run.phrases:
        terms += (
            f" and phrases ({run.phrases:,} word pairs with an NPMI of at least "
            f"{corpus.MIN_PHRASE_NPMI})"
        )
    yield (
        f"The vocabulary had {run.vocabulary:,} {terms}, without stop words, rare terms and those "
        f"in over {corpus.MAX_DOCUMENT_FREQUENCY:.0%} of the texts."
    )
    yield (
        f"We kept {len(run.topics)} topics, {run.selection_text.replace('the user', 'we')}; their "
        f"C_v coherence (Röder et al. 2015) was {run.coherence:.3f}. Each tweet, copies and spam "
        "included, was assigned its most probable topic."
    )
    yield run.warning
    if run.themes:
        yield "The topics' names and themes are our own reading."
    elif any(topic.name for topic in run.topics):
        yield "The topics' names are our own reading."


def _describe_word_analyses(document: Document) -> Iterator[str]:
    if explore.list_keyword_groups(document.query.store):
        yield "Groups were defined by keywords, and may overlap."
    if any(chart_data.kind == "distinctive" for chart_data in document.included_charts):
        yield (
            "Distinctive words were ranked by log odds with an informative Dirichlet prior (Monroe "
            "et al. 2008), with no correction for multiple comparisons."
        )


def _add_reproducibility_section(document: Document, summaries: Sequence[TaskSummary]) -> None:
    store = document.query.store
    run = explore.get_topic_run(store) if explore.has_topics(store) else None
    versions_by_component = {
        f"The model “{summary.model.name}”": summary.model.versions
        for summary in summaries
        if summary.model
    }
    versions_by_component["Topics"] = run.versions if run else {}
    versions_by_component["Charts"] = {
        package: version(package) for package in ("matplotlib", "wordcloud")
    }
    document.add_heading("To repeat this", 2)
    for component, versions in versions_by_component.items():
        if versions:
            versions_text = ", ".join(
                f"{package} {package_version}" for package, package_version in versions.items()
            )
            document.add_paragraph(f"{component}: {versions_text}.", style="note")
    for summary in summaries:
        if summary.model and summary.model.fingerprint:
            fingerprint = summary.model.fingerprint
            document.add_paragraph(
                f"The weights of “{summary.model.name}” have the fingerprint {fingerprint}.",
                style="note",
            )
    current_stop_words = explore.list_stop_words(store)
    stop_word_lists = {"Stop words": current_stop_words}
    if run and run.stop_words != current_stop_words:
        stop_word_lists = {
            "Stop words of the topics": run.stop_words,
            "Stop words of the clouds": current_stop_words,
        }
    for title, words in stop_word_lists.items():
        default_note = " (the app's default list)" if words == DEFAULT_STOP_WORDS else ""
        text = (
            f"{title}, besides English function words{default_note}: {', '.join(words) or 'none'}."
        )
        document.add_paragraph(text, style="note")
