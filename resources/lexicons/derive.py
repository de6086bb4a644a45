"""Generate the lexicon files from SentiWordNet 3.0 and WordNet 3.0. See README.md for usage."""

import shutil
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

OUTPUT_DIRECTORY = Path(__file__).parent
# A word whose polarity is nearer to zero than this counts as objective.
MIN_ABSOLUTE_POLARITY = 0.1
# Each kind includes all hyponyms of these senses. A concept belongs to the first kind that has it.
ROOT_SENSES = {
    "disease": ("illness#1", "infection#1", "disorder#1", "epidemic#1", "virus#1"),
    "symptom": ("symptom#1",),
    "drug": ("medicine#2", "vaccine#1", "anesthetic#1", "narcotic#1"),
}
# Overrides: terms that tweets use in another sense, and terms that the rule misses or that are
# newer than WordNet 3.0. A concept's first term is its display name.
EXCLUDED_TERMS = {"aaa", "acoustic", "frenzy", "hurting", "the shits", "the trots", "vaccina"}
EXTRA_TERMS = {
    "disease": (
        "COVID-19|covid|covid19|SARS-CoV-2",
        "coronavirus",
        "shingles",
        "long COVID",
        "depression",
    ),
    "symptom": ("cough|coughing", "headache", "fatigue", "anxiety", "side effect"),
}


def read_records(path: Path, separator: str = " ") -> Iterator[list[str]]:
    """Yield the fields of each line of `path`, skipping comments and the licence header."""
    for line in path.read_text(encoding="utf-8").splitlines():
        if line[:1].strip() and not line.startswith("# ") and line != "#":
            yield line.strip().split(separator)


def generate_polarity_rows(corpora_directory: Path) -> Iterator[str]:
    """Yield each word's positive minus negative score, averaged with weight 1/n for sense n."""
    senses = defaultdict(list)
    for pos, _, positive, negative, terms, *_ in read_records(
        corpora_directory / "sentiwordnet" / "SentiWordNet_3.0.0.txt", "\t"
    ):
        for word, rank in (term.split("#") for term in terms.split()):
            senses[word, pos].append((1 / int(rank), float(positive) - float(negative)))
    for name, pos in (("noun", "n"), ("verb", "v"), ("adj", "a"), ("adv", "r")):
        for irregular, base, *_ in read_records(corpora_directory / "wordnet" / f"{name}.exc"):
            if (base, pos) in senses:
                senses.setdefault((irregular, pos), senses[base, pos])
    for (word, pos), weighted_polarities in sorted(senses.items()):
        polarity = sum(
            weight * sense_polarity for weight, sense_polarity in weighted_polarities
        ) / sum(weight for weight, _ in weighted_polarities)
        if abs(polarity) >= MIN_ABSOLUTE_POLARITY and "_" not in word:
            yield f"{word}/{pos}\t{polarity:.3f}"


def generate_concept_rows(wordnet_directory: Path) -> Iterator[str]:
    """Yield the terms that are most often used in a medical sense, which excludes "cold"."""
    synset_terms, hyponyms = {}, {}
    for offset, _, _, count, *rest in read_records(wordnet_directory / "data.noun"):
        end = 2 * int(count, 16)
        synset_terms[offset] = [word.replace("_", " ") for word in rest[:end:2]]
        pointers = rest[end + 1 : end + 1 + 4 * int(rest[end])]
        hyponyms[offset] = [
            pointers[index + 1] for index in range(0, len(pointers), 4) if pointers[index] == "~"
        ]
    nouns = {
        word.replace("_", " "): rest[-int(count) :]
        for word, _, count, *rest in read_records(wordnet_directory / "index.noun")
    }
    kinds: dict[str, str] = {}
    for kind, roots in ROOT_SENSES.items():
        queue = [nouns[word][int(rank) - 1] for word, rank in (root.split("#") for root in roots)]
        for offset in queue:
            kinds.setdefault(offset, kind)
            queue += hyponyms[offset]
    usage_counts: dict[str, Counter[bool]] = defaultdict(Counter)
    for key, offset, _, count in read_records(wordnet_directory / "index.sense"):
        word, _, lexical_sense = key.partition("%")
        usage_counts[word.replace("_", " ")][lexical_sense[0] == "1" and offset in kinds] += (
            1 + int(count)
        )
    for kind, extra_terms in EXTRA_TERMS.items():
        for spellings in (entry.split("|") for entry in extra_terms):
            yield from (f"{spelling}\t{spellings[0]}\t{kind}" for spelling in spellings)
    for term, senses in sorted(nouns.items()):
        is_medical = senses[0] in kinds and usage_counts[term][True] >= usage_counts[term][False]
        # Plurals are matched by their singular, so "piles" would match the non-medical "pile".
        is_singular_medical = nouns.get(term.removesuffix("s"), senses)[0] in kinds
        is_abbreviation = term.upper() in synset_terms[senses[0]]
        if (
            is_medical
            and (is_singular_medical or is_abbreviation)
            and len(term) > 2
            and term not in EXCLUDED_TERMS
        ):
            spelling = next(name for name in synset_terms[senses[0]] if name.lower() == term)
            yield f"{spelling}\t{synset_terms[senses[0]][0]}\t{kinds[senses[0]]}"


def main(nltk_data_directory: Path) -> None:
    """Write the lexicon files and the WordNet licence from the corpora in `nltk_data_directory`."""
    corpora_directory = nltk_data_directory / "corpora"
    for name, lines in (
        ("sentiwordnet.tsv", generate_polarity_rows(corpora_directory)),
        ("medical.tsv", generate_concept_rows(corpora_directory / "wordnet")),
    ):
        (OUTPUT_DIRECTORY / name).write_text("\n".join(lines) + "\n", encoding="utf-8", newline="")
    shutil.copyfile(
        corpora_directory / "wordnet" / "LICENSE", OUTPUT_DIRECTORY / "LICENSE-WordNet.txt"
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
