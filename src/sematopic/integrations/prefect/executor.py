"""A `StageExecutor` that runs each stage of a fit as a cached Prefect task.

Prefect's cache maps a key (a digest of the stage's code, libraries, models and arguments) to the digest of
the stage's result. The artifact store maps that digest to the result. Tasks exchange only digests, so they
can run on any machine that reaches the store.
"""

import inspect
import weakref
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from contextvars import copy_context
from itertools import batched
from pathlib import Path
from threading import Lock
from typing import Any, get_type_hints

import numpy as np
from fsspec.core import url_to_fs
from fsspec.implementations.local import LocalFileSystem
from joblib import cpu_count
from prefect import Task
from prefect.filesystems import RemoteFileSystem
from threadpoolctl import threadpool_limits

from sematopic.config.services import ExecutionSettings
from sematopic.embedding.encoder import embed_texts
from sematopic.errors import UnavailableError
from sematopic.integrations.prefect.dask import run_on_dask
from sematopic.integrations.prefect.monitor import TaskMonitor, monitor_tasks
from sematopic.integrations.redacted_errors import restore_errors
from sematopic.persistence.serialization import compute_digest
from sematopic.schema.encoder_spec import EncoderSpec
from sematopic.training.executor import Sharding, format_shard_name, get_local_concurrency
from sematopic.utils.array_types import FloatArray
from sematopic.utils.console import print_stderr
from sematopic.utils.redaction import redact_urls
from sematopic.workspace.cache import cache_keys
from sematopic.workspace.cache.artifact_store import ArtifactStore, CacheMissError
from sematopic.workspace.cache.embedding_cache import EmbeddingCache, compute_text_keys
from sematopic.workspace.workspace import Workspace

_MAX_DASK_TASKS_IN_FLIGHT = 256
_MAX_DASK_SHARDS_IN_FLIGHT = 16  # per stage; the process that runs the flow holds their texts
_RECORD_DIRECTORY, _KEY_DIRECTORY = "records", "keys"


class StageCall:
    """A stage function and the digests of its arguments. Not a dataclass, which Prefect would traverse."""

    def __init__(
        self, function: Callable[..., Any], store: ArtifactStore, argument_digests: dict[str, str], key: str
    ) -> None:
        self.function = function
        self.store = store
        self.argument_digests = argument_digests
        self.cache_key = key
        # In-memory cache, digest -> record, so that local tasks do not read from `store`.
        self.memory_cache: dict[str, Any] = {}

    def load_record(self, digest: str, parameter: str) -> Any:
        """Return the record `digest` as the type with which `function` annotates `parameter`."""
        if digest in self.memory_cache:
            return self.memory_cache[digest]
        return self.store.get(f"{_RECORD_DIRECTORY}/{digest}", get_type_hints(self.function)[parameter])

    def compute_result(self) -> str:
        """Call `function`, store its result, and return the result's digest."""
        arguments = {name: self.load_record(digest, name) for name, digest in self.argument_digests.items()}
        result = self.function(**arguments)
        digest = compute_digest(result)
        self.store.put(f"{_RECORD_DIRECTORY}/{digest}", result)
        self.memory_cache[digest] = result
        return digest


def embed_static_shard(encoder: EncoderSpec, texts: list[str]) -> FloatArray:
    return embed_texts(encoder, texts)


def embed_shard(encoder: EncoderSpec, texts: list[str], embedding_cache: EmbeddingCache) -> None:
    embedding_cache.put_many(texts, embed_texts(encoder, texts))


class PrefectExecutor:
    """Runs the stages of one fit through `stage_task`, on threads or, given `dask_runner`, on Dask."""

    def __init__(
        self,
        stage_task: Task[..., str],
        store: ArtifactStore,
        monitor: TaskMonitor,
        *,
        settings: ExecutionSettings,
        dask_runner: Any = None,
        fit_name: str = "",
    ) -> None:
        self._stage_task, self._store, self._monitor = stage_task, store, monitor
        self._shard_size, self._dask_runner, self._fit_name = settings.shard_size, dask_runner, fit_name
        max_pending = _MAX_DASK_SHARDS_IN_FLIGHT if dask_runner else get_local_concurrency()
        self.sharding = Sharding(settings.corpus_shard_size, max_pending)
        self._key_storage = _create_key_storage(store)
        self._digests_by_id: dict[int, str] = {}  # of the records that are alive
        self._stored_digests: set[str] = set()
        self._used_keys: set[str] = set()
        self._lock = Lock()
        self._stage_pool = ThreadPoolExecutor(_MAX_DASK_TASKS_IN_FLIGHT if dask_runner else cpu_count() + 1)
        # One shard saturates all cores of a machine.
        self._shard_pool = ThreadPoolExecutor(_MAX_DASK_TASKS_IN_FLIGHT if dask_runner else 1)
        self._embedding_pool = ThreadPoolExecutor(1)
        self.embedded_count = 0

    def close(self) -> None:
        for pool in (self._stage_pool, self._shard_pool, self._embedding_pool):
            pool.shutdown(wait=False, cancel_futures=True)
        self._digests_by_id.clear()

    def submit[**P, T](
        self, name: str, stage: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs
    ) -> Future[T]:
        arguments = inspect.signature(stage).bind(*args, **kwargs).arguments
        return _submit_in_context(self._stage_pool, self._run_stage, name, stage, arguments)

    def embed(self, encoder: EncoderSpec, texts: Sequence[str]) -> Future[FloatArray]:
        if encoder.backend == "static":  # Computing such a vector is faster than looking it up.
            self.embedded_count += len(texts)
            return self.submit("embed", embed_static_shard, encoder, list(texts))
        return _submit_in_context(self._embedding_pool, self._embed_texts, encoder, texts)

    def delete_unused_results(self) -> None:
        """Delete the stage results that this fit did not use. Embeddings stay. The store must be unshared."""
        for directory, used_names in (
            (_KEY_DIRECTORY, self._used_keys),
            (_RECORD_DIRECTORY, self._stored_digests),
        ):
            for name in self._store.list_names(directory):
                if name.removeprefix(f"{directory}/") not in used_names:
                    self._store.delete(name)

    def _run_stage(self, name: str, stage: Callable[..., Any], arguments: dict[str, Any]) -> Any:
        call = self._create_call(stage, arguments)
        try:
            digest = self._run_task(name, call)
            result = call.load_record(digest, "return")
        except CacheMissError:  # Prefect reports a cache hit even if the store has lost the record.
            digest = self._run_task(name, call, refresh_cache=True)
            result = call.load_record(digest, "return")
        call.memory_cache.clear()  # Prefect keeps `call` until the flow run ends.
        with self._lock:
            self._remember_digest(result, digest)
            self._stored_digests.add(digest)
            self._used_keys.add(call.cache_key)
        return result

    def _embed_texts(self, encoder: EncoderSpec, texts: Sequence[str]) -> FloatArray:
        if not texts:
            return embed_texts(encoder, texts)
        code_digest = cache_keys.compute_code_digest("embedding", cache_keys.ENCODING_LIBRARIES)
        cache = EmbeddingCache.from_encoder(self._store, encoder, code_digest)
        keys = compute_text_keys(texts)
        vectors = cache.get_many(keys)
        missing_texts = {key: text for key, text in zip(keys, texts, strict=True) if key not in vectors}
        shards = list(batched(missing_texts.values(), self._shard_size, strict=False))

        def run_shard(number: int, shard: Sequence[str]) -> int:
            arguments = {"encoder": encoder, "texts": list(shard), "embedding_cache": cache}
            call = self._create_call(embed_shard, arguments)
            self._run_task(format_shard_name("embed", number, len(shards)), call, refresh_cache=True)
            call.memory_cache.clear()
            return len(shard)

        futures = [_submit_in_context(self._shard_pool, run_shard, *item) for item in enumerate(shards, 1)]
        finished_count = 0
        for future in futures:
            finished_count += future.result()
            print_stderr(f"Embedded {finished_count:,} of {len(missing_texts):,} new texts")
        self.embedded_count += finished_count
        vectors |= cache.get_many(list(missing_texts)) if missing_texts else {}
        if any(key not in vectors for key in missing_texts):
            raise CacheMissError(cache.directory)
        return np.stack([vectors[key] for key in keys])

    def _create_call(self, function: Callable[..., Any], arguments: dict[str, Any]) -> StageCall:
        digests = {name: self._register_argument(value) for name, value in arguments.items()}
        code_digest = cache_keys.compute_code_digest("", cache_keys.METHOD_LIBRARIES)
        model_versions = [cache_keys.get_model_versions(value) for value in arguments.values()]
        key = compute_digest(
            [function.__module__, function.__qualname__, code_digest, model_versions, digests]
        )
        call = StageCall(function, self._store, digests, key)
        if not self._dask_runner:
            call.memory_cache = {digests[name]: value for name, value in arguments.items()}
        return call

    def _register_argument(self, value: object) -> str:
        """Return the digest of `value`. On Dask, also write `value` to the store for the workers."""
        with self._lock:
            if (digest := self._digests_by_id.get(id(value))) is None:
                self._remember_digest(value, digest := compute_digest(value))
            if self._dask_runner and digest not in self._stored_digests:
                self._store.put(f"{_RECORD_DIRECTORY}/{digest}", value)
                self._stored_digests.add(digest)
        return digest

    def _remember_digest(self, record: object, digest: str) -> None:
        """Cache the digest without keeping `record` alive. A list or a scalar cannot be cached so."""
        with suppress(TypeError):
            weakref.finalize(record, self._digests_by_id.pop, id(record), None)
            self._digests_by_id[id(record)] = digest

    def _run_task(self, name: str, call: StageCall, refresh_cache: bool = False) -> str:
        stage_name = name.partition(":")[0]
        task = self._stage_task.with_options(
            name=stage_name,
            task_run_name=f"{self._fit_name}: {name}" if self._fit_name else name,
            result_storage=self._key_storage,
            refresh_cache=refresh_cache,
        )
        with self._monitor.time_task(stage_name), restore_errors():
            if self._dask_runner:
                state = run_on_dask(self._dask_runner, task, {"call": call})
            else:
                state = task(call, return_state=True)
            if state.name == "Cached":
                self._monitor.record_cache_hit(stage_name)
            return str(state.result())


@contextmanager
def create_prefect_executor(
    stage_task: Task[..., str],
    workspace: Workspace,
    settings: ExecutionSettings,
    dask_runner: Any = None,
    fit_name: str = "",
) -> Iterator[PrefectExecutor]:
    """Yield the executor of one fit. `fit_name` prefixes its task runs in a flow run with several fits."""
    if fit_name:
        print_stderr(f"Fit {fit_name} ...")
    url = workspace.resolve_path(settings.store) if settings.store else str(workspace.store_directory)
    store = ArtifactStore(url)
    # Stages run concurrently, so BLAS threads would only compete with them.
    with monitor_tasks() as monitor, threadpool_limits(1, "blas"):
        executor = PrefectExecutor(
            stage_task,
            store,
            monitor,
            settings=settings,
            dask_runner=dask_runner,
            fit_name=fit_name,
        )
        try:
            with closing(executor):
                yield executor
        except CacheMissError as error:
            remedy = "Set execution.store to a directory or URL that this machine and every worker share."
            raise UnavailableError(
                redact_urls(f"{error} is missing from the store {url} right after it was written. {remedy}"),
                public_message=f"A result is missing from the store right after it was written. {remedy}",
            ) from None


def _submit_in_context[T](pool: ThreadPoolExecutor, function: Callable[..., T], *args: object) -> Future[T]:
    """Submit `function` with the caller's context variables, which tell a task its flow run."""
    return pool.submit(copy_context().run, function, *args)


def _create_key_storage(store: ArtifactStore) -> Any:
    """Return the `result_storage` in which Prefect keeps its cache of key -> digest."""
    filesystem, path = url_to_fs(store.url)
    if isinstance(filesystem, LocalFileSystem):
        return Path(path, _KEY_DIRECTORY)
    if redact_urls(store.url) != store.url:  # Prefect's server stores the block and sends it to workers.
        message = (
            "execution.store holds credentials, which Prefect would store. "
            "Pass them through the environment, as in AWS_ACCESS_KEY_ID or FSSPEC_SFTP_PASSWORD."
        )
        raise UnavailableError(message, public_message=message)
    block = RemoteFileSystem(basepath=f"{store.url.rstrip('/')}/{_KEY_DIRECTORY}")
    block.save(f"sematopic-{compute_digest(store.url)[:16]}", overwrite=True)
    return block
