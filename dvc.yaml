stages:
  run:
    desc: Fit the corpus as the next revision. data/history.json names the parent.
    cmd: python -m sematopic.cli run
    deps:
    - ${corpus.path}
    - data/history.json
    - edits.yaml
    params:
    - params.yaml: null
    outs:
    - out/clusters.parquet:
        persist: true
    - out/topics.parquet:
        persist: true
    - out/subtopics.parquet:
        persist: true
    - out/documents.parquet:
        persist: true
    - out/trials.parquet:
        persist: true
    - out/alerts.parquet:
        persist: true
    - out/model:
        persist: true
    - out/report.html:
        cache: false
        persist: true
    metrics:
    - out/metrics.json:
        cache: false
        persist: true
  perturb:
    desc: Draw a perturbed variant of the corpus. `sematopic stability` fits and compares them.
    matrix:
      kind: ${stability.kinds}
      rate: ${stability.rates}
      seed: ${stability.seeds}
    cmd: python -m sematopic.cli perturb ${item.kind} ${item.rate} ${item.seed}
    deps:
    - out/documents.parquet
    params:
    - stability.additions
    - stability.held_out
    outs:
    - out/variants/${item.kind}-${item.rate}-${item.seed}.parquet
