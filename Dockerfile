# This stage has the compiler. gensim has no wheel for Python 3.14, and hdbscan has none for Linux on Arm.
FROM python:3.14-bookworm AS wheels
COPY scripts /opt/source/scripts
COPY requirements.lock /opt/source/
# `pip wheel` downloads a wheel if this architecture has one, and builds it otherwise.
RUN python /opt/source/scripts/build_gensim.py \
    && pip wheel --no-cache-dir --no-deps --wheel-dir /opt/source/wheels \
        --constraint /opt/source/requirements.lock hdbscan

FROM python:3.14-slim-bookworm

# git is for DVC's diffs and experiments; libgomp1 is for numba's threads.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends git libgomp1 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 sematopic \
    && install -d -m 700 -o sematopic -g sematopic /workspace

COPY . /opt/source/
COPY --from=wheels /opt/source/wheels /opt/wheels
# The package's extras, separated by commas.
ARG EXTRAS=gensim,postgres
# The default build of torch for Linux brings gigabytes of CUDA libraries.
# hadolint ignore=DL3013
RUN pip install --no-cache-dir --constraint /opt/source/requirements.lock uv \
    && uv pip install --system --no-cache --compile-bytecode --torch-backend cpu \
        --find-links /opt/wheels --constraint /opt/source/requirements.lock "/opt/source[${EXTRAS}]"

USER 1000
ENV HOME=/home/sematopic
# Cache the models, their compiled graphs and numba's kernels, so that a run needs no network.
RUN sematopic download --multilingual --workspace /tmp/demo \
    && sematopic run --workspace /tmp/demo \
    && rm -rf /tmp/demo

WORKDIR /workspace
VOLUME /workspace
EXPOSE 4200 5000
ENTRYPOINT ["sematopic"]
CMD ["--help"]
