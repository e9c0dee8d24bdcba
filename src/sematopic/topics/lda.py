"""Latent Dirichlet allocation by expectation-maximization over sparse counts.

With θ[d, k] ∝ n[d, k] + prior[d, k] and φ[k, w] ∝ n[k, w] + β, each pass distributes every count over the
topics in proportion to θ[d, k] φ[k, w], which gives the next expected counts n. There is no sampling.
The priors keep θ and φ out of the denormal range, where arithmetic is slow.
"""

from dataclasses import dataclass

import numpy as np

from sematopic.schema.cluster_model import InferenceParameters
from sematopic.schema.document_term_matrix import DocumentTermMatrix
from sematopic.topics.simd import add_scaled, dot, pad_columns
from sematopic.utils.array_types import FloatArray, IntArray
from sematopic.utils.parallel import compile_kernel

type _Csr = tuple[IntArray, IntArray, FloatArray]  # indptr, indices, data


@dataclass(frozen=True, eq=False)
class LdaFit:
    """The result of `fit_lda`."""

    theta: FloatArray  # (n_documents, n_topics)
    expected_counts: FloatArray  # (n_topics, n_terms)
    beta: float

    @property
    def phi(self) -> FloatArray:
        """The (n_topics, n_terms) term probabilities."""
        smoothed = self.expected_counts + np.float32(self.beta)
        return np.asarray(smoothed / smoothed.sum(axis=1, keepdims=True))


def fit_lda(
    counts: DocumentTermMatrix, initial_theta: FloatArray, prior: FloatArray, beta: float, passes: int
) -> LdaFit:
    """Run `passes` EM iterations. `prior` is the scalar α, or (n_documents, n_topics) pseudo-counts."""
    k, theta = initial_theta.shape[1], pad_columns(initial_theta)
    prior = pad_columns(np.broadcast_to(prior, initial_theta.shape))
    expected = np.zeros((counts.term_count, theta.shape[1]), np.float32)
    _run_em((counts.indptr, counts.indices, counts.data), theta, (prior, np.float32(beta)), passes, expected)
    return LdaFit(theta[:, :k].copy(), expected[:, :k].T.copy(), beta)


def initialize_theta(document_count: int, k: int, seed: int) -> FloatArray:
    """Draw (document_count, k) topic proportions from a flat Dirichlet distribution."""
    return np.random.default_rng([seed, k]).dirichlet(np.ones(k), document_count)


def infer_theta(
    counts: DocumentTermMatrix,
    phi: FloatArray,
    prior: FloatArray,
    passes: int = InferenceParameters.fold_in_passes,
) -> FloatArray:
    """Return (n_documents, n_topics) θ under a fixed `phi`. Each row depends only on its own document."""
    prior, term_topics = pad_columns(np.broadcast_to(prior, (len(counts), len(phi)))), pad_columns(phi.T)
    theta = prior / prior.sum(axis=1, keepdims=True)
    totals, unused = np.ones((1, theta.shape[1]), np.float32), np.zeros_like(term_topics)
    for _ in range(passes):
        _run_e_step((counts.indptr, counts.indices, counts.data), theta, (term_topics, totals), prior, unused)
    return np.array(theta[:, : len(phi)])


@compile_kernel
def _run_em(
    counts: _Csr, theta: FloatArray, priors: tuple[FloatArray, np.float32], passes: int, expected: FloatArray
) -> None:
    """Update `theta` in place, and write the last pass's (n_terms, n_topics) counts to `expected`."""
    theta_prior, beta = priors
    smoothed, totals = np.ones_like(expected), np.ones((1, theta.shape[1]), np.float32)
    flat_smoothed, flat_expected = smoothed.ravel(), expected.ravel()
    for _ in range(passes):
        flat_expected.fill(0)
        _run_e_step(counts, theta, (smoothed, totals), theta_prior, expected)
        for cell in range(flat_expected.size):
            flat_expected[cell] *= flat_smoothed[cell]
            flat_smoothed[cell] = flat_expected[cell] + beta
        totals.fill(0)
        for term in range(smoothed.shape[0]):
            add_scaled(totals, 0, np.float32(1), smoothed, term)


@compile_kernel
def _run_e_step(
    counts: _Csr,
    theta: FloatArray,
    phi: tuple[FloatArray, FloatArray],
    prior: FloatArray,
    term_sums: FloatArray,
) -> None:
    """Update `theta` in place, and add expected counts / smoothed counts to `term_sums`.

    `phi` is a fraction: (n_terms, n_topics) smoothed counts and their (1, n_topics) totals.
    """
    indptr, indices, data = counts
    smoothed, totals = phi
    topic_count = theta.shape[1]
    weights, topic_sums = np.empty_like(totals), np.empty_like(totals)
    for document in range(theta.shape[0]):
        for topic in range(topic_count):
            weights[0, topic] = theta[document, topic] / totals[0, topic]
            topic_sums[0, topic] = 0
        for entry in range(indptr[document], indptr[document + 1]):
            term = indices[np.uint64(entry)]
            ratio = data[np.uint64(entry)] / dot(weights, 0, smoothed, term)
            add_scaled(topic_sums, 0, ratio, smoothed, term)
            add_scaled(term_sums, term, ratio, weights, 0)
        total = np.float32(0)
        for topic in range(topic_count):
            theta[document, topic] = weights[0, topic] * topic_sums[0, topic] + prior[document, topic]
            total += theta[document, topic]
        for topic in range(topic_count):
            theta[document, topic] /= total
