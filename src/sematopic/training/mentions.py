"""The stage of a fit that adds passages to the corpus, so that topics are also learned from them."""

from itertools import chain

import numpy as np

from sematopic.errors import SettingsError
from sematopic.mentions.segmentation import split_clauses
from sematopic.preprocessing.cleaning import clean_texts
from sematopic.preprocessing.tokenizer import tokenize_texts
from sematopic.schema.documents import Documents, UniqueTexts, find_sorted_indices
from sematopic.schema.preprocessing import Lexicon, Tokens
from sematopic.training.preprocessing import CleanedCorpus
from sematopic.utils.array_types import IntArray


def add_passages(
    unique: UniqueTexts, cleaned: CleanedCorpus, lexicon: Lexicon, tokens: Tokens, documents: Documents
) -> tuple[UniqueTexts, CleanedCorpus, Tokens]:
    """Add the clauses of the texts that have several as further unique texts, in digest order.

    No entry of `inverse_indices` points to a clause, so sizes still count documents. The entry of
    `first_indices` for a clause is a document that contains it.
    """
    if documents.embeddings is not None:
        message = (
            "mentions.enabled embeds passages, so it cannot use your own embeddings of whole texts. "
            "Set embedding.model and leave the embeddings out, or set mentions.enabled to false."
        )
        raise SettingsError(message, public_message=message)
    clause_lists = [
        clauses if len(clauses) > 1 else [] for clauses in split_clauses(unique.texts, cleaned.texts, lexicon)
    ]
    source_documents = np.repeat(unique.first_indices, list(map(len, clause_lists)))
    clauses = UniqueTexts.from_texts(list(chain.from_iterable(clause_lists)), cleaned.rules.version)
    clause_texts = clean_texts(clauses.texts, cleaned.rules)
    clause_tokens = _restrict_to_shared_terms(tokenize_texts(clause_texts, lexicon), tokens, lexicon)
    is_added = (np.diff(clause_tokens.offsets) > 0) & (
        find_sorted_indices(clauses.digests, unique.digests) < 0
    )

    digests = np.concatenate([unique.digests, clauses.digests])
    rows = np.flatnonzero(np.append(np.ones(len(unique.texts), bool), is_added))
    rows = rows[np.argsort(digests[rows])]
    new_indices = np.full(len(digests) + 1, -1)  # The last entry maps -1 to itself.
    new_indices[rows] = np.arange(len(rows))
    raw_texts, cleaned_texts = (*unique.texts, *clauses.texts), (*cleaned.texts, *clause_texts)
    first_indices = np.append(unique.first_indices, source_documents[clauses.first_indices])
    return (
        UniqueTexts(
            digests[rows],
            tuple(raw_texts[row] for row in rows),
            new_indices[unique.inverse_indices],
            first_indices[rows],
        ),
        CleanedCorpus(cleaned.rules, [cleaned_texts[row] for row in rows]),
        _concatenate_and_select(tokens, clause_tokens, rows),
    )


def _restrict_to_shared_terms(clause_tokens: Tokens, tokens: Tokens, lexicon: Lexicon) -> Tokens:
    """Convert `clause_tokens` to the vocabulary of `tokens`, without the terms of a single document.

    Such a term would otherwise seem to occur in two texts: the document and its clause.
    """
    shared_terms = set(lexicon.surface_forms.values())
    term_ids = {term: index for index, term in enumerate(tokens.vocabulary) if term in shared_terms}
    ids = np.array([term_ids.get(term, -1) for term in clause_tokens.vocabulary], np.int32)[clause_tokens.ids]
    positions = np.flatnonzero(ids >= 0)
    return Tokens(tokens.vocabulary, ids[positions], np.searchsorted(positions, clause_tokens.offsets))


def _concatenate_and_select(first: Tokens, second: Tokens, rows: IntArray) -> Tokens:
    """Return the documents `rows` of `first` followed by `second`, which share a vocabulary."""
    offsets = np.append(first.offsets, second.offsets[1:] + len(first.ids))
    lengths = np.diff(offsets)[rows]
    new_offsets = np.append(0, np.cumsum(lengths))
    positions = np.repeat(offsets[rows] - new_offsets[:-1], lengths) + np.arange(new_offsets[-1])
    return Tokens(first.vocabulary, np.append(first.ids, second.ids)[positions], new_offsets)
