"""Assigns a frame number to each packet of a video, counting the packets that corruption removed.

Demuxers skip corrupt bytes silently. A gap in the timestamps does not prove a loss, because an
intact clip can have a variable frame rate, and labelling tools number its frames consecutively.
A gap therefore counts as lost frames only if the file also has unparsed bytes at that position.
"""

import dataclasses
from typing import NamedTuple

import numpy as np

from s4jax.data.video_packets import PacketTable, find_transport_sync_errors, read_packet_table

MAX_REORDER_DEPTH = 16
"""The most frames that H.264 and HEVC encoders decode after a frame and display before it."""

_CONTAINERS_WITH_PTS = ("flv", "matroska", "mov", "mpegts")
_AVI_CHUNK_HEADER_BYTES = 8
_OVERHEAD_MARGIN_BYTES = 64  # Covers a Matroska cluster header.
_GAP_RATIO = 1.5  # A frame interval above this multiple of the frame period is a gap.
_PERIOD_TOLERANCE = 0.25  # In frame periods. Containers round timestamps, often to 1 ms.
_MAX_LOST_PER_PACKET = 100  # A larger count comes from a corrupt timestamp.
_MAX_START_SECONDS = 0.5
_TRUNCATION_MARGIN_FRAMES = 2
_MAX_INDEX_BYTES_PER_PACKET, _MAX_METADATA_BYTES = 64, 4096


@dataclasses.dataclass(frozen=True, eq=False)
class VideoIndex:
    """The arrays have one element per packet, in decode order."""

    numbers: np.ndarray
    """The position in display order, lost frames included. Decode order if `times` is None."""
    times: np.ndarray | None
    """Seconds from the first frame. None if the container does not store the display order."""
    is_corrupt: np.ndarray
    """Whether the packet is incomplete, or is followed by lost data."""
    is_optional: np.ndarray
    """Whether an intact file may yield no frame for the packet: it was trimmed losslessly, or
    references a frame before the start of the file."""
    is_leading: np.ndarray
    """Whether the frame is displayed before the keyframe that precedes it in decode order."""
    reorder_depth: int
    """The most frames that are decoded after a frame and displayed before it."""
    is_start_lost: bool
    exact_packet_count: int
    """The length of the prefix of `numbers` that is exact. The rest are lower bounds."""
    is_truncated: bool
    frame_rate: float

    @property
    def frame_count(self) -> int:
        return int(self.numbers.max()) + 1


class _PacketLoss(NamedTuple):
    after: np.ndarray
    """The indices of the packets that lost data follows. -1 denotes the start of the file."""
    counts: np.ndarray | None = None
    """The frames lost directly before each frame, in display order. None if undeterminable."""
    is_certain: bool = True
    """False if the gaps may also be due to a variable frame rate."""


def build_video_index(path: str) -> VideoIndex:
    """Reads the file at the absolute local `path`, without decoding it."""
    table = read_packet_table(path)
    packets, packet_count = table.packets, len(table.packets)
    has_pts = not np.isnan(packets["pts"]).any() and (
        table.container in _CONTAINERS_WITH_PTS or not table.has_b_frames
    )
    times = packets["pts"] if has_pts else _fill_timestamps(packets["dts"], table.frame_rate)
    # Sorting within each group of pictures tolerates the timestamp resets of concatenated streams.
    groups = packets["is_keyframe"].cumsum()
    display_order = np.lexsort((times, groups)) if has_pts else np.arange(packet_count)
    ranks = np.argsort(display_order)
    depth = int((ranks - np.arange(packet_count)).max())
    is_ordered = has_pts or not table.has_b_frames

    if table.container == "avi":
        loss = _find_avi_loss(table)
    else:
        loss = _find_timestamp_loss(path, table, times[display_order], depth)
    is_start_lost = -1 in loss.after and loss.is_certain
    lost_counts = np.zeros(packet_count, int) if loss.counts is None else loss.counts
    # FFmpeg's timestamps for AVI omit the lost frames.
    untimed_counts = lost_counts.cumsum() * (table.container == "avi")
    times = times + untimed_counts / table.frame_rate
    is_truncated = _is_truncated(table, int(untimed_counts[-1]))
    is_corrupt = packets["is_corrupt"].copy()
    is_corrupt[loss.after[loss.after >= 0]] |= loss.is_certain
    # The frames that were cut off may be displayed before the last ones that remain.
    is_corrupt[-1] |= is_truncated and table.has_b_frames

    keyframe_times = np.append(-np.inf, times[packets["is_keyframe"]])[groups]
    is_leading = times < keyframe_times
    lacks_reference = (groups < groups[-1].clip(max=1)) | ((groups == 1) & is_leading)
    start_time = times[~packets["is_discard"]].min(initial=times.max())
    start_time -= lost_counts[0] / table.frame_rate
    return VideoIndex(
        numbers=ranks + lost_counts.cumsum()[ranks],
        times=times - start_time if is_ordered else None,
        is_corrupt=is_corrupt,
        is_optional=packets["is_discard"] | (lacks_reference & (not is_start_lost)),
        is_leading=is_leading,
        reorder_depth=depth if is_ordered else MAX_REORDER_DEPTH,
        is_start_lost=is_start_lost,
        exact_packet_count=int(loss.after.min()) + 1 if loss.counts is None else packet_count,
        is_truncated=is_truncated,
        frame_rate=table.frame_rate,
    )


def _is_truncated(table: PacketTable, untimed_count: int) -> bool:
    if table.container == "mov" and not table.header_frame_count:
        # A fragmented MP4 specifies no length, and its demuxer stops at a corrupt fragment.
        max_index_bytes = _MAX_INDEX_BYTES_PER_PACKET * len(table.packets)
        if table.trailing_bytes > max_index_bytes + _MAX_METADATA_BYTES:
            return True
    return table.missing_seconds * table.frame_rate - untimed_count > _TRUNCATION_MARGIN_FRAMES


def _fill_timestamps(times: np.ndarray, frame_rate: float) -> np.ndarray:
    """Replaces each NaN, assuming one frame period between it and its neighbour."""
    nominal_times, is_known = np.arange(len(times)) / frame_rate, ~np.isnan(times)
    if not is_known.any():
        return nominal_times
    drift = (times - nominal_times)[is_known]
    return nominal_times + np.interp(nominal_times, nominal_times[is_known], drift)


def _find_avi_loss(table: PacketTable) -> _PacketLoss:
    """AVI stores no timestamps, so FFmpeg counts the chunks it finds. The seek index lists all."""
    chunk_offsets = table.packets["offset"] - _AVI_CHUNK_HEADER_BYTES
    chunk_numbers = _fill_timestamps(table.packets["dts"], table.frame_rate) * table.frame_rate
    is_indexed = np.isin(chunk_offsets, table.seek_offsets).all()
    indexed_count = round(table.seek_times.max(initial=-1) * table.frame_rate) + 1
    if is_indexed and 0 < table.header_frame_count <= indexed_count:
        counts = np.diff(np.searchsorted(table.seek_offsets, chunk_offsets), prepend=-1) - 1
        if (counts >= 0).all():
            return _PacketLoss(np.flatnonzero(counts) - 1, counts)
    # A frame that the recorder dropped is an empty chunk, which advances the timestamp.
    overhead = table.overhead_bytes - _AVI_CHUNK_HEADER_BYTES * np.diff(chunk_numbers)
    after = np.flatnonzero(_is_excessive(overhead, np.zeros(len(overhead), bool)))
    if len(after):
        return _PacketLoss(after)
    has_end = table.trailing_bytes > _OVERHEAD_MARGIN_BYTES and not table.ends_with_zeros
    if has_end and not is_indexed and round(chunk_numbers[-1]) + 1 < table.header_frame_count:
        return _PacketLoss(np.array([-1]), is_certain=False)  # Chunks are missing somewhere.
    return _PacketLoss(after, np.zeros(len(chunk_offsets), int))


def _find_timestamp_loss(
    path: str, table: PacketTable, times: np.ndarray, reorder_depth: int
) -> _PacketLoss:
    """Finds the gaps in `times`, which is in display order, that coincide with unparsed bytes."""
    packet_count, intervals = len(times), np.diff(times)
    no_loss = _PacketLoss(np.zeros(0, int), np.zeros(packet_count, int))
    # MP4's sample table yields every packet, whatever its content.
    if table.container == "mov" or not (intervals > 0).any():
        return no_loss
    is_gap = intervals > _GAP_RATIO * np.quantile(intervals[intervals > 0], 0.1, method="lower")
    if table.container not in _CONTAINERS_WITH_PTS:
        # Other demuxers report no exact byte offsets, so a gap cannot be told from a loss.
        is_late = table.container == "asf" and not table.packets["is_keyframe"][0]
        gaps = np.flatnonzero(np.append(is_late, is_gap)) - 1
        return _PacketLoss(gaps, is_certain=False) if len(gaps) else no_loss
    period = intervals[~is_gap & (intervals > 0)].mean()
    radius = reorder_depth + 2  # The distance between a position in decode and in display order.
    after = _find_unparsed_bytes(path, table, _dilate(is_gap, radius))

    starts_late = table.container == "matroska" and table.start_seconds > _MAX_START_SECONDS
    if starts_late and -1 not in after:  # The cues, which would tell, may be lost as well.
        return _PacketLoss(np.append(-1, after), is_certain=bool(len(after)))

    is_loss = is_gap & _dilate(np.isin(np.arange(len(intervals)), after), radius)
    # A cut between a frame and the B-frames that are displayed before it leaves a final gap.
    is_final_gap = is_gap & ~is_loss & (np.arange(len(intervals))[::-1] < reorder_depth)
    step_counts = np.where(is_loss | is_final_gap, np.round(intervals / period), 1)
    is_constant_rate = (np.abs(intervals / period - step_counts) < _PERIOD_TOLERANCE).all()
    if is_constant_rate and is_final_gap.any():
        after = np.append(after, packet_count - 1)
    if not len(after):
        return no_loss

    counts = np.append(0, step_counts - 1).astype(int)
    if -1 in after:
        counts[0] = round((times[0] - table.seek_times.min(initial=times[0])) / period)
    is_countable = counts.sum() <= _MAX_LOST_PER_PACKET * packet_count and (
        -1 not in after or counts[0] > 0
    )
    return _PacketLoss(after, counts if is_constant_rate and is_countable else None)


def _find_unparsed_bytes(path: str, table: PacketTable, is_near_gap: np.ndarray) -> np.ndarray:
    """Returns the indices of the packets near a gap that are followed by skipped bytes, and -1 if
    the demuxer skipped the start of the stream."""
    packets = table.packets
    if table.container == "mpegts":
        # Padding makes the overhead arbitrary. FFmpeg flags continuity counter errors as corrupt.
        candidates = np.flatnonzero([True, *is_near_gap, True]) - 1
        sync_errors = find_transport_sync_errors(path, packets["offset"], candidates)
        flagged = np.flatnonzero(packets["is_corrupt"][:-1] & is_near_gap)
        return np.union1d(sync_errors, flagged).astype(int)
    after = np.flatnonzero(is_near_gap & _is_excessive(table.overhead_bytes, ~is_near_gap))
    first_cue_time = table.seek_times.min(initial=np.inf)
    is_start_lost = table.container == "matroska" and first_cue_time < np.nanmin(packets["pts"])
    return np.append(-1, after) if is_start_lost else after


def _is_excessive(overhead_bytes: np.ndarray, is_intact: np.ndarray) -> np.ndarray:
    """Marks the overheads that exceed twice the median, and every one that `is_intact` marks."""
    median = np.median(overhead_bytes) if len(overhead_bytes) else 0
    limit = overhead_bytes[is_intact].max(initial=int(2 * max(median, 0)))
    return overhead_bytes > limit + _OVERHEAD_MARGIN_BYTES


def _dilate(mask: np.ndarray, radius: int) -> np.ndarray:
    return np.convolve(mask, np.ones(2 * radius + 1))[radius:-radius] > 0
