# Other defaults for the settings that you do not give: `fast` uses static embeddings; `paper` follows the
# paper exactly.
preset: default

# The seed of every random choice.
seed: 0

# How text becomes terms.
text:
  # A two-letter code for the whole corpus, or `auto` to detect each document's.
  language: auto
  # Words to leave out, beside each language's own.
  stop_words: []
  # Phrases to keep whole, however rare.
  phrases: []
  # A Hugging Face NER model, `spacy:NAME` for a trained spaCy pipeline, or null for none. `preset` takes the
  # preset's value, by default dslim/distilbert-NER.
  entities: preset
  # Remove markup, quoted replies and passages that repeat across documents. `preset` takes the preset's
  # value, by default true.
  boilerplate: preset
  # The maximum number of texts that boilerplate, names and phrases are learned from. `preset` takes the
  # preset's value, by default 100000.
  sample_size: preset

# How texts are embedded.
embedding:
  # A model's Hugging Face name, directory or name at the endpoint. Null selects one by language. `preset`
  # takes the preset's value, by default null.
  model: preset
  # If `model` is null, select static embeddings, which are much faster and ignore word order. `preset` takes
  # the preset's value, by default false.
  static: preset
  # `auto` uses ONNX Runtime in int8 on a CPU where the model allows. `onnx` also rules out a GPU.
  backend: auto
  # `cpu`, `cuda`, `cuda:N` or `mps`. `auto` uses a CUDA GPU on each machine that has one.
  device: auto
  # From 40,000 long texts on a CPU, embed most with a linear model of the encoder, for speed.
  distill: true
  # The maximum number of tokens read from one document, in passages spread over its length.
  max_tokens: 2048
  # A prefix for every text, such as the `query: ` that E5 models expect.
  prompt: ''
  # The base URL of an OpenAI-compatible embeddings server. Its key is read from
  # `SEMATOPIC_EMBEDDING_API_KEY`, or else `OPENAI_API_KEY`.
  endpoint: null

# How embeddings are clustered.
clustering:
  # `consensus` merges microclusters as resamples agree; `hdbscan` is the paper's HDBSCAN, with noise.
  # `preset` takes the preset's value, by default consensus.
  method: preset
  # Above 1 gives more and smaller clusters, topics and subtopics; below 1, fewer.
  granularity: 1.0
  # How strongly a document's terms move it between groups. 0 leaves membership to the embeddings. `preset`
  # takes the preset's value, by default 0.04.
  term_weight: preset
  # What `consensus` merges: HDBSCAN's leaves after UMAP, or Voronoi cells, which need neither. `preset` takes
  # the preset's value, by default hdbscan.
  microclusters: preset
  # The number of resamples in the consensus. Fewer are faster, and less stable between refits. `preset` takes
  # the preset's value, by default 8.
  resamples: preset
  # UMAP's `n_neighbors`, and the number of documents that vote on a cluster.
  neighbours: 15
  # UMAP's `n_components`. `preset` takes the preset's value, by default 5.
  dimensions: preset
  # UMAP's `min_dist`. `preset` takes the preset's value, by default 0.0.
  min_dist: preset
  # The minimum size of a cluster or topic. Null derives it from the size of the corpus. `preset` takes the
  # preset's value, by default null.
  min_cluster_size: preset
  # HDBSCAN's `min_samples`.
  min_samples: 5
  # A larger corpus is clustered on a sample of this size, and the rest assigned. `preset` takes the preset's
  # value, by default 25000.
  sample_size: preset

# How the LDA of each cluster and topic is selected.
search:
  # `guided` tries a few promising (K, α, β); `grid` tries them all. `preset` takes the preset's value, by
  # default guided.
  strategy: preset
  # The coherence measure in the objective of a trial.
  objective: c_v
  # `gensim` runs the trials on its `LdaModel` and `CoherenceModel`: far slower, and needs the extra.
  engine: builtin
  # Fit LDA from a random start on raw counts, rank terms by φ and choose by coherence alone. `preset` takes
  # the preset's value, by default false.
  plain_lda: preset
  # The minimum number of topics in a cluster. `preset` takes the preset's value, by default 1.
  k_min: preset
  # The maximum number of topics in a cluster, if its size permits.
  k_max: 100
  # The values of α, the prior on a document's topics. `preset` takes the preset's value, by default [0.01,
  # 0.11, 0.21, 0.31, 0.41, 0.51, 0.61, 0.71, 0.81, 0.91].
  alphas: preset
  # The values of β, the prior on a topic's terms. `preset` takes the preset's value, by default [0.01, 0.11,
  # 0.21, 0.31, 0.41, 0.51, 0.61, 0.71, 0.81, 0.91].
  betas: preset
  # The sliding window of `c_v`, in terms. `preset` takes the preset's value, by default 110.
  window: preset

# What the user expects of the topics.
topics:
  # The number of topics to find. Null lets the corpus decide.
  count: null
  # Topics that you expect: a name, with seed words or example documents.
  seeds: {}
  # A topic whose `stability` is lower is marked `fragile`.
  fragile_below: 0.5

# An optional language model that writes the labels.
labels:
  # A language model that writes labels: a Hugging Face name, or the endpoint's. Null uses none.
  model: null
  # The base URL of an OpenAI-compatible server. Its key is read from `SEMATOPIC_LABELS_API_KEY`, or else
  # `OPENAI_API_KEY`.
  endpoint: null
  # Show the language model excerpts of typical documents as well as terms.
  send_examples: false
  # One line about the corpus for the language model, such as `Support tickets of an online bank`.
  context: null

# Passages that give a text several subjects.
mentions:
  # Learn topics from passages as well as from whole texts, and count mentions in the outputs.
  enabled: false
  # A Hugging Face classifier with positive and negative labels, or null for the built-in sentiment.
  sentiment_model: null

# Alerts about emerging subjects, and about surges and drops of known ones.
alerts:
  # Whether each revision is tested for alerts.
  enabled: true
  # The highest probability that a run raises an alert when nothing has changed, over all its tests.
  false_alarm_rate: 0.05
  # The ids of alerts to leave out.
  muted: []

# Where the corpus is and how to read it. A null setting is detected from the input.
corpus:
  # A file, directory, glob or URL. Null selects the demo.
  path: data/demo.txt
  # The columns that hold the text, joined in this order.
  text_columns: []
  # The column that identifies a document, or `none` to derive ids from the text.
  id_column: null
  # The column that holds a document's date, or `none`.
  date_column: null
  # A column of known categories, blank where unknown. Null uses none.
  category_column: null
  # A column that holds each document's embedding as a list of numbers. Null runs the encoder.
  embedding_column: null
  # A condition that selects rows, such as `rating <= 2 and site == "North"`.
  filter: null
  # A rolling span that ends at the corpus's latest date, such as `90 days` or `6 months`.
  window: null
  # What happens when an appended batch, or a later file, reuses the ids of unrelated documents.
  on_id_conflict: error
  # Whether 01/02/2024 is in February (true) or January (false).
  day_first: null
  # A SQL query. The path is then a SQLAlchemy URL.
  query: null
  # The name of a workbook's sheet.
  sheet: null
  # The format, where the file name does not indicate it. `txt` is one document per line.
  format: null
  # The encoding of text files, such as `cp1252`.
  encoding: null
  # The character between the cells of a CSV file.
  delimiter: null
  # The row that names the columns, from 1. 0 means that there is none.
  header_row: null
  # The maximum number of documents in a corpus.
  max_documents: 5000000
  # The maximum length of one document, in millions of characters.
  max_document_mb: 50.0
  # The maximum uncompressed size of a corpus, in megabytes.
  max_corpus_mb: 4000.0
  # The maximum compression ratio of a file that decompresses to more than 200 MB.
  max_unpack_ratio: 100.0

# What a corpus must satisfy before any work is done.
checks:
  # The fewest distinct, usable texts.
  min_documents: 2
  # The largest share of rows with no usable text.
  max_blank_share: 0.9
  # The largest share of usable texts that repeat an earlier one, before cleaning and through it.
  max_duplicate_share: 0.9
  # The fewest characters in the median usable text.
  min_median_length: 4
  # The most characters in one text.
  max_length: 50000000

# What a revision must keep to become the champion.
gate:
  # The largest share by which the number of usable texts may fall below the champion's.
  max_rows_lost: 0.3
  # The lowest `c_v_by_size`.
  min_coherence: 0.0
  # The furthest that `c_v_by_size` may fall below the champion's.
  max_coherence_drop: 0.2
  # The lowest `stability_continuing`, the stability of the topics that continue.
  min_stability: 0.3

# The full stability analysis, which has a variant of the corpus for each kind, rate and seed.
stability:
  # Whether a variant has documents removed, added, or both.
  kinds: [removal, addition, both]
  # The shares of the distinct documents that are removed or added.
  rates: [0.035]
  # The seeds that draw the documents. The whole corpus is also refitted with each, added to `seed`.
  seeds: [1, 2]
  # `reextract` keeps the clusters, K, α and β, as the paper does; `refit` fits everything again.
  readings: [reextract, refit]
  # A file, directory, glob or URL of documents to add. Null adds from the held-out share.
  additions: null
  # Without `additions`, the share of the corpus that is set aside for variants to add from.
  held_out: 0.1
  # The Jaccard or cosine similarity from which a topic counts as matched.
  tau: 0.7

# What `report.html` holds.
report:
  # Include the documents. False omits their text, their ids and columns that could be free text.
  texts: true
  # The projection of the document map.
  projection: umap
  # The maximum number of documents that are projected and drawn, sampled from each topic.
  map_size: 5000

# What goes to MLflow. `MLFLOW_TRACKING_URI` names a tracker other than the workspace's own.
tracking:
  # The experiment and the registered model. Null is `sematopic`, plus an id on another tracker.
  name: null
  # How many of each cluster's best trials are also runs of their own, or `all`.
  trial_runs: 3
  # Let another tracker receive documents' text and ids, in the report, the tables and the model.
  send_texts: false

# Where the stages run. The results are the same.
execution:
  # A Dask scheduler's address, or `local` to start a cluster on this machine. Null uses threads.
  dask: null
  # A directory or fsspec URL for cached results that every worker can reach. Null is the workspace.
  store: null
  # The maximum number of texts that one task embeds with a transformer or an endpoint.
  shard_size: 2000
  # The maximum number of texts that one task cleans, finds terms in, or assigns.
  corpus_shard_size: 50000

# How `sematopic schedule` runs.
schedule:
  # The time zone of the cron expression, such as `Europe/London`.
  timezone: UTC
  # The number of retries of a failed run.
  retries: 2
  # The seconds between retries.
  retry_delay: 30

# Where failures, held revisions, new topics and alerts are reported.
notify:
  # A URL that is sent JSON. `SEMATOPIC_WEBHOOK` overrides it, and keeps a secret one out of this file.
  webhook: null
  # Let an alert quote its most typical documents, and the value of the column that it concerns.
  send_texts: false
