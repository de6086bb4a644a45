"""gensim's online LDA, with the E-step vectorized over each chunk of texts."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array

from tsa_desktop.jobs.progress import Progress
from tsa_desktop.ml.arrays import FloatArray, IntArray, Matrix
from tsa_desktop.ml.classical.libraries import import_gensim_models

TOP_WORD_COUNT = 20
# Each model processes about this many texts over all passes, within these limits on passes.
_TARGET_TEXT_UPDATES = 400_000
_MIN_PASSES = 2
_MAX_PASSES = 20
_CHUNK_SIZE = 4000
_MAX_ITERATIONS = 50
_EPSILON = np.finfo(np.float32).eps


def compute_pass_count(text_count: int) -> int:
    """Return the number of training passes for a corpus of `text_count` texts."""
    return int(np.clip(round(_TARGET_TEXT_UPDATES / text_count), _MIN_PASSES, _MAX_PASSES))


def infer_topics(model: Any, counts: Matrix) -> tuple[FloatArray, FloatArray]:
    """Return each text's topic weights and the sufficient statistics, like `LdaModel.inference`.

    gensim loops over the texts in Python, which dominates the run time for tweets.
    """
    from gensim.matutils import dirichlet_expectation

    exp_log_beta = np.ascontiguousarray(model.expElogbeta.T)

    def scale_counts(
        term_counts: Matrix, token_weights: FloatArray, gamma: FloatArray
    ) -> tuple[FloatArray, Matrix]:
        theta = np.exp(dirichlet_expectation(gamma))
        norms = np.einsum(
            "nk,nk->n", np.repeat(theta, np.diff(term_counts.indptr), axis=0), token_weights
        )
        scaled_data = term_counts.data / (norms + _EPSILON)
        return theta, csr_array(
            (scaled_data, term_counts.indices, term_counts.indptr), shape=term_counts.shape
        )

    gamma = np.ones((counts.shape[0], model.num_topics), dtype=np.float32)
    active_rows = np.arange(len(gamma))
    active_counts = counts
    active_token_weights = token_weights = exp_log_beta.take(counts.indices, axis=0)
    for _ in range(model.iterations):
        previous_gamma = gamma[active_rows]
        theta, scaled_counts = scale_counts(active_counts, active_token_weights, previous_gamma)
        gamma[active_rows] = updated_gamma = model.alpha + theta * (scaled_counts @ exp_log_beta)
        is_unconverged = (
            np.abs(updated_gamma - previous_gamma).mean(axis=1) >= model.gamma_threshold
        )
        if not is_unconverged.any():
            break
        # Drop converged texts once that saves more time than the copy costs.
        if is_unconverged.mean() < 0.7:
            active_rows = active_rows[is_unconverged]
            active_counts = active_counts[is_unconverged]
            active_token_weights = exp_log_beta.take(active_counts.indices, axis=0)
    theta, scaled_counts = scale_counts(counts, token_weights, gamma)
    return gamma, (scaled_counts.T @ theta).T * model.expElogbeta


def fit_lda(counts: Matrix, topic_count: int, seed: int, progress: Progress) -> Any:
    """Fit and return a gensim `LdaModel`, advancing `progress` by one for each text processed."""

    class VectorizedLdaModel(import_gensim_models().LdaModel):  # type: ignore[misc]
        """An LDA model whose corpus is a range of row indices into `counts`."""

        def inference(self, chunk: list[int], collect_sstats: bool = False) -> Any:
            progress.advance(len(chunk))
            return infer_topics(self, counts[chunk[0] : chunk[-1] + 1])

    text_count, term_count = counts.shape
    return VectorizedLdaModel(
        range(text_count),
        num_topics=topic_count,
        id2word={term: str(term) for term in range(term_count)},
        chunksize=_CHUNK_SIZE,
        passes=compute_pass_count(text_count),
        iterations=_MAX_ITERATIONS,
        eval_every=None,
        random_state=seed,
    )


def get_top_terms(model: Any) -> IntArray:
    """Return a row of term IDs for each topic, most probable first."""
    return np.argsort(-model.get_topics(), axis=1, kind="stable")[:, :TOP_WORD_COUNT]


def compute_coherences(presence: Matrix, top_terms: IntArray) -> FloatArray:
    """Return each topic's C_v coherence (Röder et al. 2015), with a whole text as the window.

    For texts of up to 110 words, this equals the result of gensim's `CoherenceModel`.
    """
    coherences = []
    for term_ids in top_terms:
        topic_presence = presence[:, term_ids]
        joint = (topic_presence.T @ topic_presence).toarray() / presence.shape[0]
        marginal = joint.diagonal()
        npmi = np.log((joint + 1e-12) / np.outer(marginal, marginal)) / -np.log(joint + 1e-12)
        topic_vector = npmi.sum(axis=0)
        coherences.append(
            np.mean(
                npmi @ topic_vector / np.linalg.norm(npmi, axis=1) / np.linalg.norm(topic_vector)
            )
        )
    return np.array(coherences)


def binarize_counts(counts: Matrix) -> Matrix:
    """Return `counts` as a 0/1 matrix in CSC format, for fast column selection."""
    return (counts > 0).astype(np.float64).tocsc()
