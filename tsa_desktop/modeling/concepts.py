"""Count medical concepts in a project, using the built-in or an installed vocabulary."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from tsa_desktop.domain.lexicons import (
    BUILT_IN_VOCABULARY,
    ConceptCount,
    ConceptReport,
    MedicalVocabulary,
)
from tsa_desktop.jobs.progress import Progress
from tsa_desktop.lexicons.concepts import (
    ConceptMatcher,
    get_built_in_matcher,
    load_built_in_entries,
)
from tsa_desktop.lexicons.vader import compute_vader_compound
from tsa_desktop.store import tweets, vocabularies
from tsa_desktop.store.connection import Store


@contextmanager
def open_concept_matcher(vocabulary: str) -> Iterator[ConceptMatcher]:
    """Yield a matcher for the built-in or installed vocabulary named `vocabulary`."""
    if vocabulary == BUILT_IN_VOCABULARY:
        yield get_built_in_matcher()
        return
    with vocabularies.open_vocabulary(vocabulary) as store:
        yield ConceptMatcher(partial(vocabularies.find_entry_at_or_after, store))


def list_vocabularies() -> tuple[MedicalVocabulary, ...]:
    """Return the built-in vocabulary, followed by the installed ones."""
    built_in = MedicalVocabulary(
        BUILT_IN_VOCABULARY, "WordNet 3.0, built in", len(load_built_in_entries())
    )
    return built_in, *map(vocabularies.get_vocabulary, vocabularies.list_vocabulary_names())


def count_concepts(store: Store, vocabulary: str, progress: Progress) -> ConceptReport:
    """Count the tweets that mention each concept of `vocabulary`, with their mean VADER score."""
    surface_form_counts: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    score_sums: dict[tuple[str, str], float] = defaultdict(float)
    tweet_pks, matched_tweet_count = tweets.list_included_pks(store), 0
    with open_concept_matcher(vocabulary) as matcher:
        progress.start_stage("Finding medical concepts", len(tweet_pks))
        for _, _, text in tweets.iter_ids_and_texts(store, tweet_pks):
            if mentions := {
                (mention.concept, mention.kind): mention.words
                for mention in matcher.find_mentions(text)
            }:
                matched_tweet_count += 1
                score = compute_vader_compound(text)
                for concept, words in mentions.items():
                    surface_form_counts[concept][words.lower()] += 1
                    score_sums[concept] += score
            progress.advance()
    concept_counts = (
        ConceptCount(
            *concept,
            form_counts.most_common(1)[0][0],
            form_counts.total(),
            score_sums[concept] / form_counts.total(),
        )
        for concept, form_counts in surface_form_counts.items()
    )
    sorted_counts = sorted(concept_counts, key=lambda count: (-count.tweets, count.concept))
    return ConceptReport(vocabulary, len(tweet_pks), matched_tweet_count, tuple(sorted_counts))
