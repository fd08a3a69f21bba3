"""The mining job: a detector and a pool in, pseudo-label records out."""

import dataclasses
import functools
import logging
import math
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from typing import Any

from etils import epath
from tqdm import tqdm

from s4jax import hosts, process
from s4jax.config import Config, GenerationConfig
from s4jax.data import mined_sources, pools, records
from s4jax.data.dataset import Dataset, Problem
from s4jax.data.frames import Frame
from s4jax.data.prefetch import ahead
from s4jax.data.summary import describe
from s4jax.data.video import UNREADABLE_FRAME
from s4jax.errors import InputError
from s4jax.mining.balance import balance_targets
from s4jax.mining.generated import GeneratedVideoMiner, TransformedMiner
from s4jax.mining.miner import Detect, Unlabelled
from s4jax.mining.selective import CalibratedMiner, SelectiveMiner
from s4jax.mining.threshold import ThresholdMiner
from s4jax.mining.truncation import TruncationFilter
from s4jax.mining.video import VideoMiner
from s4jax.models.model import Model
from s4jax.selftrain.detection import CachingDetector
from s4jax.selftrain.outside import OutsideDetector
from s4jax.structures import Example
from s4jax.training.inputs import require_accelerator

_READ_AHEAD = 8  # Frames between decoding and detection, and between detection and tracking.

_log = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class _Method:
    """How one kind of part, clips or images, is mined."""

    miner: Any
    create_detect: Callable[[pools.Part], Detect]
    is_balanced: bool

    def describe_miner(self) -> dict[str, Any]:
        return {"name": type(self.miner).__name__, **dataclasses.asdict(self.miner)}


def mine(
    config: Config,
    detector: Model | OutsideDetector,
    pool: pools.Pool,
    out: epath.PathLike,
    shard: tuple[int, int] | None = None,
    cache: epath.PathLike | None = None,
) -> Dataset | None:
    """Mines the parts of the pool that are this worker's and not yet done.

    Clips are mined by tracking, and still images by `config.mining.miner`.

    Args:
        shard: The worker's number, from 0, and the number of workers, in a fleet of separate
            jobs. By default this job's hosts share the whole pool.
        cache: The folder that keeps a model's detections; by default in the user's cache.

    Returns:
        The records, or None while other workers' parts are missing.
    """
    if shard and hosts.count() > 1:
        raise InputError("The hosts of one job share the pool by themselves: give no --shard.")
    worker, workers = shard or (hosts.index(), hosts.count())
    if not 0 <= worker < workers:
        raise InputError(f"There is no shard {worker}/{workers}: workers count from 0.")
    out, settings = epath.Path(out), config.mining
    stored_fingerprint = hosts.once(lambda: mined_sources.read_pool_fingerprint(out))
    pool = pools.restore_stored_pool(pool, stored_fingerprint)
    images, footage = pools.get_images(pool), pool.footage if isinstance(pool, pools.Videos) else ()
    if isinstance(detector, Model) and (footage or settings.miner != "none"):
        require_accelerator(config)
    methods = _create_methods(config, detector, pool, cache)
    miners = (method.describe_miner() for method in methods.values())
    provenance = {
        "teacher": detector.fingerprint,
        "pool": pool.fingerprint,
        **dict(zip(("miner", "image_miner"), miners, strict=False)),
        "balance": settings.balance,
        "frame_budget": settings.frame_budget,
    }
    hosts.require_same(provenance)
    hosts.require_shared(out)
    is_outside = isinstance(detector, OutsideDetector)
    parts = pools.parts(pool, config.tracking.burst, settings.frame_budget, exact=is_outside)
    done = hosts.once(lambda: sorted(records.finished_parts(out, len(parts), provenance)))
    mined_sources.require_unchanged_clips(out, footage[worker::workers])
    todo = sorted(set(range(worker, len(parts), workers)).difference(done))

    labels = detector.card if isinstance(detector, Model) else detector
    total = len(pool) * len(todo) // len(parts) if isinstance(pool, Dataset) else None
    bar, stop = tqdm(desc="mining", total=total, unit="img"), threading.Event()

    def mine_part(number: int) -> None:
        part = parts[number]()
        method = methods["clips" if part.clip_fingerprint else "images"]
        frames, miner = _Watched(part, bar, stop), TruncationFilter(method.miner)
        detect = method.create_detect(part)
        examples = miner(frames, lambda shown: ahead(detect(shown), _READ_AHEAD))
        examples = map(_balanced, examples) if method.is_balanced else examples

        def get_problems() -> list[Problem]:
            return frames.problems() + miner.get_problems()

        names = labels.classes, labels.category_ids
        metadata_files = mined_sources.create_metadata_files(part)
        records.write_part(
            out, number, len(parts), examples, *names, provenance, get_problems, metadata_files
        )

    # A clip decodes and is tracked in order, whereas a part of images can use every core.
    clip_count = len(parts) - math.ceil(len(images or ()) / pools.PART_IMAGES)
    clip_threads = min(process.cores(), settings.clips_at_once)
    with bar:
        _run_parts(mine_part, [x for x in todo if x < clip_count], clip_threads, stop)
        _run_parts(mine_part, [x for x in todo if x >= clip_count], 1, stop)
    hosts.gather()
    if not hosts.once(lambda: records.finish(out, len(parts)) is not None):
        return None
    mined = records.read(out)
    if mined.problems and hosts.is_leader():
        _log.warning("%s", "\n".join(describe(mined.problems)))
    return mined


def _run_parts(
    mine_part: Callable[[int], None], numbers: list[int], thread_count: int, stop: threading.Event
) -> None:
    """Sets `stop` on the first error, so that the running parts end early."""
    jobs = ThreadPoolExecutor(thread_count)
    try:
        for job in as_completed(jobs.submit(mine_part, number) for number in numbers):
            job.result()
    except BaseException:
        stop.set()
        raise
    finally:
        jobs.shutdown(cancel_futures=True)


def _create_methods(
    config: Config,
    detector: Model | OutsideDetector,
    pool: pools.Pool,
    cache: epath.PathLike | None,
) -> dict[str, _Method]:
    """Returns the methods for `clips` and `images`, in that order, if the pool has any."""
    settings = config.mining
    validated = detector.card.threshold if isinstance(detector, Model) else 0.5
    positive = validated if settings.positive_score is None else settings.positive_score
    by_score = ThresholdMiner(positive, settings.ignore_score)

    @functools.cache
    def create_source(selects: bool) -> Callable[[pools.Part, GenerationConfig | None], Detect]:
        if isinstance(detector, Model):
            lowest = by_score.lowest_score
            return CachingDetector(detector, config.precision, lowest, cache, selects).on
        for clip in pool.clips if isinstance(pool, pools.Videos) else ():
            clip.require_exact_numbers(str(detector.path))
        from_file = detector.on(pool)
        return lambda part, generated: from_file

    def create_method(miner: Any) -> _Method:
        selects = isinstance(miner, SelectiveMiner | CalibratedMiner)
        generated = miner.config if isinstance(miner, GeneratedVideoMiner) else None
        if isinstance(detector, OutsideDetector) and (generated or selects):
            raise InputError(f"The miner {settings.miner} needs a model, not --detections.")
        source = create_source(selects)
        return _Method(
            miner, lambda part: source(part, generated), settings.balance and not selects
        )

    methods = {}
    if isinstance(pool, pools.Videos):
        _log.info("Mining video by tracking.")
        methods["clips"] = create_method(VideoMiner(by_score, config.tracking))
    if pools.get_images(pool) is not None:
        name, has_net = settings.miner, isinstance(detector, Model) and detector.card.selector
        if name == "calibrated" and not has_net:
            _log.warning("This detector has no selective net, so its own scores decide.")
            name = "threshold"
        _log.info("Mining stills by %s.", name)
        methods["images"] = create_method(_create_image_miner(name, config, by_score))
    return methods


def _create_image_miner(name: str, config: Config, by_score: ThresholdMiner) -> Any:
    generation, tracking = config.generation, config.tracking
    return {
        "threshold": by_score,
        "selective": SelectiveMiner(),
        "calibrated": CalibratedMiner(*config.mining.chances, config.mining.soft_chances),
        "base_trans": TransformedMiner(by_score, generation),
        "gen_straight": GeneratedVideoMiner(by_score, generation, tracking, loops=False),
        "gen_loop": GeneratedVideoMiner(by_score, generation, tracking),
        "none": Unlabelled(),
    }[name]


def _balanced(example: Example) -> Example:
    return dataclasses.replace(example, objects=balance_targets(example.objects))


class _Watched:
    """A part's frames, counted. It is abandoned once another has failed or the job must stop."""

    def __init__(self, part: pools.Part, bar: tqdm, stop: threading.Event) -> None:
        self._part, self._bar, self._stop, self._missing = part, bar, stop, part.length

    def __iter__(self) -> Iterator[Frame]:
        for frame in ahead(self._part.read(), _READ_AHEAD):
            if self._stop.is_set():
                raise CancelledError
            self._bar.update()
            self._missing -= 1
            yield frame

    def problems(self) -> list[Problem]:
        lost = Problem(UNREADABLE_FRAME, self._part.name, self._missing)
        return [*self._part.problems, *([lost] if self._missing else [])]
