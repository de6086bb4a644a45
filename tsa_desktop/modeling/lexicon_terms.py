"""Search and edit the terms of a project's domain lexicons."""

from collections.abc import Mapping
from dataclasses import replace

from tsa_desktop.domain.errors import InvalidArgumentError, NotFoundError
from tsa_desktop.domain.lexicons import DomainLexicon, LexiconTerm, TermSearchResult
from tsa_desktop.lexicons.domain_lexicon import normalize_lexicon_term
from tsa_desktop.store import lexicons
from tsa_desktop.store.connection import Store


def search_terms(store: Store, name: str, query: str, limit: int) -> TermSearchResult:
    """Return up to `limit` terms of the lexicon `name` that contain `query`, exact match first."""
    terms = lexicons.read_lexicon_terms(store, name)
    normalized_query = " ".join(query.lower().split())
    matches = [term for term in terms if normalized_query in term.lower()]
    matches.sort(key=lambda term: term.lower() != normalized_query)
    return TermSearchResult(
        len(matches), tuple(LexiconTerm(term, *terms[term]) for term in matches[:limit])
    )


def edit_terms(store: Store, name: str, changes: Mapping[str, float | None]) -> DomainLexicon:
    """Set the polarity of each term in `changes`, or delete the term if its polarity is None."""
    lexicon = lexicons.get_lexicon(store, name)
    terms = dict(lexicons.read_lexicon_terms(store, name))
    for phrase, polarity in changes.items():
        term = phrase if phrase in terms else normalize_lexicon_term(phrase, lexicon.cleaning)
        if polarity is None:
            if term is None or terms.pop(term, None) is None:
                raise NotFoundError(f'"{name}" has no term "{phrase}". Nothing was changed.')
        elif term is None:
            raise InvalidArgumentError(
                f'"{phrase}" could never match: after the cleaning of "{name}", a term has 1 to '
                f"{lexicon.cleaning.ngrams} words. Try another wording. Nothing was changed."
            )
        elif not -1 <= polarity <= 1:
            raise InvalidArgumentError(
                f'The polarity of "{phrase}" must be from -1 to 1, not {polarity}.'
            )
        else:
            _, weight, tweet_count = terms.get(term, (0, 1.0, 0))
            terms[term] = float(polarity), weight, tweet_count
    updated_lexicon = replace(lexicon, size=len(terms), edits=lexicon.edits + len(changes))
    terms_by_weight = dict(sorted(terms.items(), key=lambda item: -item[1][1]))
    lexicons.update_lexicon(store, lexicon, updated_lexicon, terms_by_weight)
    return updated_lexicon
