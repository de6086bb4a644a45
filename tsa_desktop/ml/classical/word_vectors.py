"""Word vectors: training with gensim, and reading GloVe, word2vec and fastText files."""

import struct
from collections.abc import Container, Iterator, Sequence
from itertools import chain, groupby, zip_longest
from pathlib import Path
from typing import IO, Any

import numpy as np

from tsa_desktop.domain.errors import FileFormatError, NotFoundError
from tsa_desktop.jobs.progress import Progress
from tsa_desktop.ml.arrays import FloatArray
from tsa_desktop.ml.classical.libraries import import_gensim_models
from tsa_desktop.ml.resources import FileSource, get_resources

# A small corpus gets more epochs, so that training processes about this many tokens.
TARGET_TOKEN_COUNT, MIN_EPOCHS, MAX_EPOCHS = 6_000_000, 5, 30
_MAX_VOCABULARY_SIZE = 100_000
_MAX_BUCKETS = 50_000
_MIN_SUBWORD_LENGTH = 3
_MAX_SUBWORD_LENGTH = 5

# Vector files are sorted by frequency, so new tweets are most likely to need the first words.
_FREQUENT_WORD_COUNT, _MAX_BINARY_WORDS = 30_000, 500_000
_MAX_DIMENSIONS = 1024
_MAX_LINE_BYTES = 100_000
_MAX_FASTTEXT_BYTES = 1_500_000_000
_FASTTEXT_MAGIC = struct.pack("<i", 793712314)
_FASTTEXT_HEADER = struct.Struct("<8xi28x3i12x3i8xq")
_VALID_SUBWORD_LENGTHS = set(range(100))
_Entries = Iterator[tuple[str, FloatArray | bytes]]


def train_word_vectors(
    kind: str, corpus: Sequence[list[str]], dimensions: int, seed: int, progress: Progress
) -> tuple[list[str], FloatArray, FloatArray | None]:
    """Train word vectors of `kind` ("cbow", "skip-gram" or "fasttext") on the tokenized `corpus`.

    Return the words, their vectors, and the subword vectors (None except for FastText). Training
    uses one thread, so that `seed` reproduces the result.
    """
    models = import_gensim_models()
    # The empty string, which occurs in no text, guarantees a non-empty vocabulary.
    sentences = [*map(_interleave_ngrams, corpus), [""] * 5]
    token_count = sum(map(len, sentences))
    epochs = min(MAX_EPOCHS, max(MIN_EPOCHS, TARGET_TOKEN_COUNT // token_count))

    class ProgressCallback(models.callbacks.CallbackAny2Vec):  # type: ignore[name-defined]
        def on_epoch_end(self, model: Any) -> None:
            """Advance `progress` by one epoch."""
            progress.advance()

    options = {
        "vector_size": dimensions,
        "sg": kind != "cbow",
        "min_count": 2 if token_count < 100_000 else 3 if token_count < 2_000_000 else 5,
        "max_final_vocab": _MAX_VOCABULARY_SIZE,
        "epochs": epochs,
        "seed": seed,
        "workers": 1,
        "callbacks": [ProgressCallback()],
    }
    progress.start_stage("Training word vectors", epochs)
    if kind != "fasttext":
        word2vec_vectors = models.Word2Vec(sentences, **options).wv
        return word2vec_vectors.index_to_key, word2vec_vectors.vectors, None
    bucket_count = min(_MAX_BUCKETS, 4 * token_count)
    fasttext_vectors = models.FastText(
        sentences,
        min_n=_MIN_SUBWORD_LENGTH,
        max_n=_MAX_SUBWORD_LENGTH,
        bucket=bucket_count,
        **options,
    ).wv
    return fasttext_vectors.index_to_key, fasttext_vectors.vectors, fasttext_vectors.vectors_ngrams


def compute_subword_vector(word: str, subword_vectors: FloatArray) -> FloatArray:
    """Return the mean FastText subword vector of an out-of-vocabulary `word`."""
    buckets = import_gensim_models().fasttext.ft_ngram_hashes(
        word, _MIN_SUBWORD_LENGTH, _MAX_SUBWORD_LENGTH, len(subword_vectors)
    )
    vector: FloatArray = np.mean(subword_vectors[buckets], axis=0)
    return vector


def _interleave_ngrams(tokens: list[str]) -> list[str]:
    """Move each n-gram next to its first word, so that its context is its real neighbors."""
    ngrams_by_length = [
        list(ngrams) for _, ngrams in groupby(tokens, lambda token: token.count(" "))
    ]
    return [token for token in chain.from_iterable(zip_longest(*ngrams_by_length)) if token]


def read_word_vectors(
    path: Path, requested_words: Container[str], progress: Progress
) -> dict[str, FloatArray]:
    """Read the vectors of `requested_words` and of the 30,000 most frequent words from `path`."""
    if not path.is_file():
        raise NotFoundError(f"There is no file of word vectors at {path}. Check the path.")
    progress.start_stage(f"Reading {path.name}")
    vectors: dict[str, FloatArray] = {}
    try:
        for rank, (word, vector) in enumerate(_iter_entries(path)):
            progress.raise_if_cancelled()
            if (
                word
                and word not in vectors
                and (rank < _FREQUENT_WORD_COUNT or word in requested_words)
            ):
                components = vector.split() if isinstance(vector, bytes) else vector
                vectors[word] = np.array(components, dtype=np.float32)
        if not np.isfinite(np.stack(list(vectors.values()))).all():
            raise ValueError("a vector contains NaN or infinity")
    except (ValueError, OSError, AssertionError, struct.error) as error:
        raise FileFormatError(
            f"{path.name} is not a GloVe, word2vec or fastText file of up to {_MAX_DIMENSIONS:,} "
            "dimensions, or is damaged. Use a .txt, .vec or .bin file, plain or as .gz."
        ) from error
    return vectors


def _iter_entries(path: Path) -> _Entries:
    source = get_resources().create_file_source(path)
    with source.open() as file:
        if source.read_head(4) == _FASTTEXT_MAGIC:
            _validate_fasttext_file(file, source)
            vectors = import_gensim_models().fasttext.load_facebook_vectors(str(path.absolute()))
            yield from zip(vectors.index_to_key, vectors.vectors, strict=True)
            return
        first_line = file.readline(_MAX_LINE_BYTES).removeprefix(b"\xef\xbb\xbf")
        fields = first_line.split()
        has_header = len(fields) == 2 and fields[0].isdigit()
        dimensions = int(fields[1]) if has_header else len(fields) - 1
        if not 0 < dimensions <= _MAX_DIMENSIONS:
            raise ValueError(f"dimensions must be from 1 to {_MAX_DIMENSIONS}, got {dimensions}")
        # gensim would load the whole file, trust its header, and fail on GloVe words that contain
        # spaces.
        if ".bin" in path.suffixes:
            for _ in range(min(int(fields[0]), _MAX_BINARY_WORDS)):
                word = _read_word(file, b" ").lstrip(b"\n").decode("utf-8", "ignore")
                yield word, np.frombuffer(file.read(4 * dimensions), "<f4", dimensions)
            return
        remaining_lines = iter(lambda: file.readline(_MAX_LINE_BYTES), b"")
        for line in filter(bytes.strip, chain([] if has_header else [first_line], remaining_lines)):
            word_bytes, *components = line.rstrip().rsplit(b" ", dimensions)
            if len(components) != dimensions:
                raise ValueError(f"expected {dimensions} components, got {len(components)}")
            yield word_bytes.decode("utf-8", "replace"), b" ".join(components)


def _read_word(file: IO[bytes], terminator: bytes) -> bytes:
    word = bytearray()
    while (byte := file.read(1)) != terminator:
        if not byte or len(word) > _MAX_LINE_BYTES:
            raise ValueError(f"a word is not terminated by {terminator!r}")
        word += byte
    return bytes(word)


def _validate_fasttext_file(file: IO[bytes], source: FileSource) -> None:
    """Validate the header, vocabulary and matrix shape of a fastText binary file.

    gensim loops forever on a file that is truncated in its vocabulary, and trusts any declared
    size.
    """
    if source.size > _MAX_FASTTEXT_BYTES:
        raise FileFormatError(
            f"{source.name} is over {_MAX_FASTTEXT_BYTES / 10**9:g} GB, and would take too much "
            "memory. Use its .vec file instead."
        )
    header = _FASTTEXT_HEADER.unpack(file.read(_FASTTEXT_HEADER.size))
    dimensions, bucket_count, min_n, max_n, entry_count, word_count, label_count, pruned_count = (
        header
    )
    if (
        label_count
        or pruned_count > 0
        or entry_count != word_count
        or not {min_n, max_n} <= _VALID_SUBWORD_LENGTHS
    ):
        raise ValueError("the header describes a supervised, pruned or invalid model")
    for _ in range(entry_count):
        _read_word(file, b"\0")
        file.read(9)
    row_count, column_count = struct.unpack("<x2q", file.read(17))
    if (
        (row_count, column_count) != (word_count + bucket_count, dimensions)
        or bucket_count < 0
        or not 0 < dimensions <= _MAX_DIMENSIONS
    ):
        raise ValueError(f"matrix shape ({row_count}, {column_count}) does not match the header")
    # A value takes four bytes, and more than one even when the file is compressed.
    if row_count * column_count > source.size:
        raise ValueError(f"the file is truncated at {source.size} bytes")
