import numpy as np
import pytest
from gensim.matutils import Dense2Corpus
from gensim.models import LdaModel

from sematopic.schema.document_term_matrix import DocumentTermMatrix
from sematopic.topics.lda import fit_lda, infer_theta, initialize_theta
from sematopic.utils.parallel import map_parallel

ALPHA, BETA, PASSES = 0.1, 0.05, 30


def sample_counts(phi, documents, seed, length=60):
    """Sample counts from the LDA generative model, and return them with their θ."""
    rng = np.random.default_rng(seed)
    theta = rng.dirichlet(np.full(len(phi), ALPHA), documents)
    return rng.multinomial(length, theta @ phi), theta


def sample_overlapping_topics(k, words=300):
    return np.random.default_rng(k).dirichlet(np.full(words, 0.1), k)


def fit_random_lda(counts, k, seed=0):
    return fit_lda(
        DocumentTermMatrix.from_matrix(counts),
        initialize_theta(len(counts), k, seed),
        np.array(ALPHA),
        BETA,
        PASSES,
    )


def test_planted_topics_are_recovered():
    planted = np.kron(np.eye(3), np.full(10, 0.1))
    counts, theta = sample_counts(planted, 200, seed=0)

    lda = fit_random_lda(counts, 3)

    order = (planted @ lda.phi.T).argmax(axis=1)
    assert np.abs(lda.phi[order] - planted).max() < 0.02
    assert np.abs(lda.theta[:, order] - theta).mean() < 0.03


@pytest.mark.parametrize("k", [3, 10])
def test_held_out_likelihood_is_within_two_percent_of_gensims_or_better(k):
    counts, _ = sample_counts(sample_overlapping_topics(k), 300, seed=1)
    training, held_out = counts[:240], counts[240:]
    seen = np.random.default_rng(2).binomial(held_out, 0.5)
    words = {word: str(word) for word in range(counts.shape[1])}
    bags, seen_bags = (list(Dense2Corpus(part, documents_columns=False)) for part in (training, seen))
    gensim_model = LdaModel(bags, k, words, passes=10, alpha=ALPHA, eta=BETA, eval_every=None, random_state=0)
    gamma, _ = gensim_model.inference(seen_bags)
    phi = fit_random_lda(training, k).phi

    ours = infer_theta(DocumentTermMatrix.from_matrix(seen), phi, np.array(ALPHA)) @ phi
    theirs = gamma / gamma.sum(axis=1, keepdims=True) @ gensim_model.get_topics()

    assert ((held_out - seen) * np.log(ours)).sum() >= 1.02 * ((held_out - seen) * np.log(theirs)).sum()


@pytest.mark.parametrize("k", [1, 2, 7, 8, 9, 33])
def test_kernel_matches_dense_em_equations(k):
    counts, _ = sample_counts(sample_overlapping_topics(4, words=40), 25, seed=k, length=15)
    counts[3] = 0
    start, prior = initialize_theta(25, k, 0), np.random.default_rng(k).uniform(0.01, 2, (25, k))
    theta, phi = start, np.ones((k, 40))
    for _ in range(4):
        shares = counts / (theta @ phi)
        expected, theta = phi * (theta.T @ shares), theta * (shares @ phi.T) + prior
        theta /= theta.sum(axis=1, keepdims=True)
        phi = (expected + BETA) / (expected + BETA).sum(axis=1, keepdims=True)

    lda = fit_lda(DocumentTermMatrix.from_matrix(counts), start, prior, BETA, passes=4)

    assert lda.theta == pytest.approx(theta, rel=1e-4)
    assert lda.phi == pytest.approx(phi, rel=1e-4)


def test_fit_is_deterministic_across_threads():
    counts, _ = sample_counts(sample_overlapping_topics(5), 100, seed=3)
    alone = fit_random_lda(counts, 12)

    *same, other = map_parallel(lambda seed: fit_random_lda(counts, 12, seed), [0, 0, 0, 1])

    assert {(lda.theta.tobytes(), lda.phi.tobytes()) for lda in same} == {
        (alone.theta.tobytes(), alone.phi.tobytes())
    }
    assert not np.array_equal(other.phi, alone.phi)


@pytest.mark.parametrize("k", [3, 20])
def test_inference_is_independent_of_batch(k):
    counts, _ = sample_counts(sample_overlapping_topics(k), 30, seed=4)
    counts[0] = 0
    phi = fit_random_lda(counts, k).phi

    together = infer_theta(DocumentTermMatrix.from_matrix(counts), phi, np.array(ALPHA))

    alone = [
        infer_theta(DocumentTermMatrix.from_matrix(row[None]), phi, np.array(ALPHA))[0] for row in counts
    ]
    assert np.array_equal(together, alone)
    assert together[0] == pytest.approx(1 / k)
