"""`Project` methods for text cleaning, lexicons and medical concepts."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from tsa_desktop.domain.cleaning import CleanedText, Cleaning
from tsa_desktop.domain.lexicons import (
    BUILT_IN_VOCABULARY,
    DEFAULT_WEIGHTING,
    LEXICON_CLEANING,
    LEXICON_TITLES,
    ConceptMention,
    ConceptReport,
    CutPoints,
    DomainLexicon,
    LexiconAgreement,
    LexiconDisagreement,
    LexiconSummary,
    MedicalVocabulary,
    ScoreReport,
    TermSearchResult,
    TextScore,
)
from tsa_desktop.jobs.progress import NULL_PROGRESS, Progress
from tsa_desktop.modeling import lexicon_summary
from tsa_desktop.project.base import ProjectBase, StrPath, detect_corruption
from tsa_desktop.store import lexicons, vocabularies
from tsa_desktop.store.tweets import sample_texts


class LexiconMixin(ProjectBase):
    """Text cleaning, the built-in lexicons and medical concepts."""

    @detect_corruption
    def preview_cleaning(
        self,
        cleaning: Cleaning | None = None,
        texts: Sequence[str] | None = None,
        *,
        count: int = 5,
    ) -> tuple[CleanedText, ...]:
        """Tokenize `texts`, or `count` of the project's tweets, with `cleaning`."""
        from tsa_desktop.text.tokenization import tokenize

        texts = sample_texts(self._store, count) if texts is None else texts
        return tuple(
            CleanedText(text, tuple(tokenize(text, cleaning or Cleaning()))) for text in texts
        )

    @detect_corruption
    def score(self, *, progress: Progress = NULL_PROGRESS) -> ScoreReport:
        """Compute VADER, TextBlob and SentiWordNet scores for every tweet that lacks them."""
        from tsa_desktop.modeling.lexicon_scores import score_tweets

        return lexicon_summary.build_score_report(
            self._store, score_tweets(self._project_store, progress)
        )

    @detect_corruption
    def scores(self) -> ScoreReport:
        """Return the distribution of the stored lexicon scores."""
        return lexicon_summary.build_score_report(self._store)

    @detect_corruption
    def score_text(self, text: str) -> tuple[TextScore, ...]:
        """Score `text` with every built-in and domain lexicon, including per-word scores."""
        from tsa_desktop.modeling.lexicon_scores import load_domain_scorer, score_text

        project_lexicons = (
            load_domain_scorer(self._store, name)
            for name in lexicons.list_lexicon_names(self._store)
        )
        return (
            *score_text(self._store, text),
            *(lexicon.explain_score(text) for lexicon in project_lexicons),
        )

    @detect_corruption
    def lexicon_disagreement(self, count: int = 100) -> LexiconDisagreement:
        """Return how often the lexicons disagree, and the `count` tweets where they differ most."""
        return lexicon_summary.compute_disagreement(self._store, count)

    @detect_corruption
    def lexicon_agreement(
        self, gold: str | None = None, *, progress: Progress = NULL_PROGRESS
    ) -> LexiconAgreement:
        """Evaluate each lexicon on the gold set `gold`, by default the latest for sentiment."""
        from tsa_desktop.modeling.domain_lexicons import evaluate_lexicons

        return evaluate_lexicons(self._store, gold, progress)

    @detect_corruption
    def cut_points(self) -> dict[str, CutPoints]:
        """Return the score thresholds between sentiment labels for each built-in lexicon."""
        return {
            lexicon: lexicons.get_cut_points(self._store, lexicon) for lexicon in LEXICON_TITLES
        }

    @detect_corruption
    def fit_cut_points(
        self, gold: str | None = None, *, progress: Progress = NULL_PROGRESS
    ) -> LexiconAgreement:
        """Fit the built-in lexicons' cut points to the gold set `gold`, and store them.

        `gold` defaults to the latest set for sentiment. Return the evaluation of each lexicon.
        """
        store, agreement = self._project_store, self.lexicon_agreement(gold, progress=progress)
        fitted_cut_points = {metrics.lexicon: metrics.cut_points for metrics in agreement.lexicons}
        lexicons.replace_cut_points(
            store, {name: fitted_cut_points[name] for name in LEXICON_TITLES}
        )
        return agreement

    @detect_corruption
    def reset_cut_points(self) -> None:
        """Restore the standard cut points of the built-in lexicons."""
        lexicons.replace_cut_points(self._project_store, {})

    @detect_corruption
    def concepts(
        self, vocabulary: str = BUILT_IN_VOCABULARY, *, progress: Progress = NULL_PROGRESS
    ) -> ConceptReport:
        """Count the concepts from `vocabulary` in the non-excluded tweets, most frequent first."""
        from tsa_desktop.modeling.concepts import count_concepts

        return count_concepts(self._store, vocabulary, progress)

    @detect_corruption
    def concepts_in(
        self, text: str, vocabulary: str = BUILT_IN_VOCABULARY
    ) -> tuple[ConceptMention, ...]:
        """Return the medical concepts from `vocabulary` that `text` mentions."""
        from tsa_desktop.modeling.concepts import open_concept_matcher

        with open_concept_matcher(vocabulary) as concept_matcher:
            return tuple(concept_matcher.find_mentions(text))

    @detect_corruption
    def vocabularies(self) -> tuple[MedicalVocabulary, ...]:
        """Return the medical vocabularies on this computer, which all projects share."""
        from tsa_desktop.modeling.concepts import list_vocabularies

        return list_vocabularies()

    @detect_corruption
    def add_vocabulary(
        self, path: StrPath, name: str | None = None, *, progress: Progress = NULL_PROGRESS
    ) -> MedicalVocabulary:
        """Install a vocabulary from `path`: UMLS MRCONSO.RRF, a MeSH file or a table of terms.

        It is stored on this computer, outside the project file.
        """
        from tsa_desktop.io.vocabulary_files import import_vocabulary

        return import_vocabulary(Path(path), name, progress)

    @detect_corruption
    def delete_vocabulary(self, name: str) -> None:
        """Delete the medical vocabulary `name` from this computer."""
        vocabularies.delete_vocabulary(name)


class DomainLexiconMixin(ProjectBase):
    """Domain lexicons that are learned from a gold set or imported."""

    @detect_corruption
    def learn_lexicon(
        self,
        name: str | None = None,
        *,
        gold: str | None = None,
        weighting: str = DEFAULT_WEIGHTING,
        size: int | None = None,
        cleaning: Cleaning = LEXICON_CLEANING,
        progress: Progress = NULL_PROGRESS,
    ) -> DomainLexicon:
        """Learn a domain lexicon from the gold set `gold`, by default the latest.

        `weighting` ranks the terms: "mean", "svm", "chi-squared" or "pca". `size` is the number of
        terms to keep, and defaults to the size that performs best. `cleaning` defines the
        tokenization.
        """
        from tsa_desktop.modeling.domain_lexicons import train_domain_lexicon

        return train_domain_lexicon(
            self._project_store, name, gold, weighting, size, cleaning, progress
        )

    @detect_corruption
    def lexicons(self) -> tuple[DomainLexicon, ...]:
        """Return the domain lexicons, oldest first."""
        return lexicons.list_lexicons(self._store)

    @detect_corruption
    def lexicon(self, name: str) -> DomainLexicon:
        """Return the domain lexicon `name`."""
        return lexicons.get_lexicon(self._store, name)

    @detect_corruption
    def lexicon_terms(self, name: str, search: str = "", *, count: int = 100) -> TermSearchResult:
        """Return the `count` highest-weighted terms of the lexicon `name` that contain `search`."""
        from tsa_desktop.modeling.lexicon_terms import search_terms

        return search_terms(self._store, name, search, count)

    @detect_corruption
    def edit_lexicon(self, name: str, changes: Mapping[str, float | None]) -> DomainLexicon:
        """Add, update or remove terms of the lexicon `name`.

        `changes` maps each term to a polarity from -1 to 1, or to None to remove it.
        """
        from tsa_desktop.modeling.lexicon_terms import edit_terms

        return edit_terms(self._project_store, name, changes)

    @detect_corruption
    def apply_lexicon(
        self, name: str, path: StrPath | None = None, *, progress: Progress = NULL_PROGRESS
    ) -> LexiconSummary:
        """Score the non-excluded tweets with the lexicon `name`, and return the distribution.

        If `path` is given, also write each tweet's score to it.
        """
        from tsa_desktop.modeling.lexicon_scores import apply_lexicon

        return apply_lexicon(self._store, name, None if path is None else Path(path), progress)

    @detect_corruption
    def export_lexicon(self, name: str, path: StrPath) -> int:
        """Export the lexicon `name` to `path`, and return the number of terms.

        The file extension selects the format.
        """
        from tsa_desktop.io.lexicon_files import export_lexicon

        return export_lexicon(self._store, name, Path(path))

    @detect_corruption
    def import_lexicon(
        self, path: StrPath, name: str | None = None, *, progress: Progress = NULL_PROGRESS
    ) -> DomainLexicon:
        """Import an exported lexicon or a table of terms and polarities from `path` as `name`."""
        from tsa_desktop.io.lexicon_files import import_lexicon

        return import_lexicon(self._project_store, Path(path), name, progress)

    @detect_corruption
    def delete_lexicon(self, name: str) -> None:
        """Delete the domain lexicon `name`."""
        lexicons.delete_lexicon(self._back_up_and_get_store("deleting a lexicon"), name)
