"""The interface that runs the stages of a fit. The library uses threads; the flow uses Prefect tasks."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Protocol

from joblib import cpu_count
from threadpoolctl import threadpool_limits

from sematopic.config.services import ExecutionSettings
from sematopic.embedding.encoder import embed_texts
from sematopic.schema.encoder_spec import EncoderSpec
from sematopic.utils.array_types import FloatArray
from sematopic.utils.memory import release_free_memory
from sematopic.utils.progress import ProgressBar


@dataclass(frozen=True)
class Sharding:
    """How the stages that read every text divide the corpus. No result depends on it."""

    max_size: int = ExecutionSettings().corpus_shard_size  # texts per shard
    max_pending: int = 2  # shards that one stage has in progress at a time


class StageFuture[T](Protocol):
    """The pending result of a stage."""

    def result(self) -> T:
        """Wait for the stage, and return its result or raise its error."""


class StageExecutor(Protocol):
    """Runs stages, possibly in parallel, on other machines or from a cache."""

    @property
    def sharding(self) -> Sharding:
        """The limits on the shards of the corpus."""

    def submit[**P, T](
        self, name: str, stage: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs
    ) -> StageFuture[T]:
        """Start `stage`: a pure, module-level function whose arguments and result are annotated records.

        `name` is displayed: a stage name, then an optional detail after a colon ("search: cluster 3").
        """

    def embed(self, encoder: EncoderSpec, texts: Sequence[str]) -> StageFuture[FloatArray]:
        """Start embedding cleaned texts. Unlike `submit`, it lets a cache hold single vectors."""


def map_shards[S, T](
    executor: StageExecutor,
    name: str,
    stage: Callable[..., T],
    shards: Sequence[S],
    get_arguments: Callable[[S], tuple[Any, ...]],
) -> Iterator[T]:
    """Yield `stage(*get_arguments(shard))` for each shard in order, with a bounded number in progress."""
    pending: deque[StageFuture[T]] = deque()
    for number, shard in enumerate(shards, 1):
        pending.append(
            executor.submit(format_shard_name(name, number, len(shards)), stage, *get_arguments(shard))
        )
        if len(pending) >= executor.sharding.max_pending:
            yield pending.popleft().result()
            release_free_memory()
    while pending:
        yield pending.popleft().result()


def format_shard_name(stage_name: str, number: int, count: int) -> str:
    """Return the displayed name of a stage's shard `number` of `count`."""
    return f"{stage_name}: shard {number} of {count}"


class ThreadExecutor:
    """Runs stages on a thread pool, and shows each one's name in `progress` when it starts."""

    def __init__(self, pool: ThreadPoolExecutor, sharding: Sharding, progress: ProgressBar) -> None:
        self._pool, self.sharding, self._progress = pool, sharding, progress

    def submit[**P, T](
        self, name: str, stage: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs
    ) -> StageFuture[T]:
        def run_stage() -> T:
            self._progress.set_description_str(name, refresh=False)
            self._progress.update()
            return stage(*args, **kwargs)

        return self._pool.submit(run_stage)

    def embed(self, encoder: EncoderSpec, texts: Sequence[str]) -> StageFuture[FloatArray]:
        return self.submit("embed", embed_texts, encoder, texts)


@contextmanager
def create_thread_executor(sharding: Sharding | None = None) -> Iterator[ThreadExecutor]:
    """Yield an executor with one thread per core. BLAS gets one thread, to avoid oversubscription."""
    pool = ThreadPoolExecutor(max(cpu_count(), 2))
    progress = ProgressBar(bar_format="Fitting [{elapsed}] {desc}", miniters=1, mininterval=0)
    try:
        with threadpool_limits(1, "blas"), progress:
            yield ThreadExecutor(pool, sharding or Sharding(max_pending=get_local_concurrency()), progress)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


def get_local_concurrency() -> int:
    """Return the number of shards to have in progress on threads. More would only wait for the GIL."""
    return int(min(max(cpu_count(), 2), 4))
