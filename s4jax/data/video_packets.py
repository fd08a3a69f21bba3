"""Demuxes a video file with PyAV, which is imported on first use."""

import contextlib
import dataclasses
import itertools
from collections.abc import Iterator
from typing import TYPE_CHECKING, cast

import numpy as np

if TYPE_CHECKING:
    import av

PACKET = np.dtype(
    [
        ("pts", "f8"),  # Seconds, or NaN if absent. Likewise dts.
        ("dts", "f8"),
        ("offset", "i8"),
        ("is_keyframe", "?"),
        ("is_discard", "?"),  # Outside an MP4 edit list: decoded, but not displayed.
        ("is_corrupt", "?"),
    ]
)
_TAIL_BYTES = 16
_DEFAULT_FRAME_RATE = 25  # FFmpeg's default for a stream that specifies none.


class UnreadableVideoError(Exception):
    """The file cannot be opened, or contains no decodable video stream."""


@dataclasses.dataclass(frozen=True, eq=False)
class PacketTable:
    """The packets of a video stream in decode order, and the container's metadata."""

    packets: np.ndarray
    """One `PACKET` row per packet."""
    overhead_bytes: np.ndarray
    """After each packet and before the next, the longest run of bytes in no stream's payload."""
    trailing_bytes: int
    """The bytes after the last payload."""
    ends_with_zeros: bool
    """As a preallocated file does after an interrupted recording or download."""
    container: str
    """The name of FFmpeg's demuxer, such as `mov`, `matroska`, `mpegts` or `avi`."""
    has_b_frames: bool
    frame_rate: float
    header_frame_count: int
    """0 if the header specifies none."""
    start_seconds: float
    """The time of the first packet of any stream."""
    missing_seconds: float
    """The header's duration minus the end time of the last packet of any stream."""
    seek_offsets: np.ndarray
    """The byte offset of each entry of the container's seek index."""
    seek_times: np.ndarray
    """The time of each entry of the container's seek index, in seconds."""


@contextlib.contextmanager
def open_video_stream(path: str) -> Iterator["av.VideoStream"]:
    """Opens the first video stream that is not cover art.

    Args:
        path: An absolute local path. FFmpeg would parse a name such as `12:30.mp4` as a URL.
    """
    import av

    try:
        container = av.open(path)
    except av.FFmpegError as error:
        raise UnreadableVideoError(error.strerror) from error
    with container:
        cover_art = av.stream.Disposition.attached_pic
        streams = [x for x in container.streams.video if not x.disposition & cover_art]
        if not streams or streams[0].codec_context is None:
            raise UnreadableVideoError("no decodable video stream")
        yield streams[0]


def iterate_packets(stream: "av.VideoStream") -> Iterator["av.Packet"]:
    """Yields the non-empty packets of every stream in `stream`'s file, until a demuxer error."""
    import av

    with contextlib.suppress(av.FFmpegError):
        yield from (packet for packet in _get_container(stream).demux() if packet.size)


def read_packet_table(path: str) -> PacketTable:
    """Reads the whole file without decoding it."""
    with open_video_stream(path) as stream:
        container_name = stream.container.format.name.partition(",")[0]
        time_base = float(stream.time_base or 0)
        seek_offsets, seek_times = _read_seek_index(stream)  # Demuxing adds entries.
        rows, payloads, end_time = [], [], 0.0
        last_offsets: dict[int, int] = {}
        for packet in iterate_packets(stream):
            # Packets that a parser splits from one chunk have no offset of their own.
            offset = packet.pos or last_offsets.get(packet.stream_index, 0)
            last_offsets[packet.stream_index] = offset
            payloads.append((offset, packet.size))
            end_ticks = (packet.pts or packet.dts or 0) + (packet.duration or 0)
            end_time = max(end_time, end_ticks * float(packet.time_base))
            if packet.stream_index == stream.index:
                times = (np.nan if x is None else x * time_base for x in (packet.pts, packet.dts))
                flags = packet.is_keyframe, packet.is_discard, packet.is_corrupt
                rows.append((*times, offset, *flags))
        if not rows:
            raise UnreadableVideoError("the video stream has no packets")
        if container_name == "matroska":
            seek_offsets, seek_times = _read_seek_index(stream, load_cues=True)
        duration = (_get_container(stream).duration or 0) / 1e6
        if container_name == "avi":  # FFmpeg scales a truncated AVI's duration by its file size.
            duration = stream.frames * time_base
        packets, content = np.array(rows, PACKET), np.memmap(path, np.uint8, "r")
        return PacketTable(
            packets=packets,
            overhead_bytes=_compute_overhead_bytes(packets["offset"], np.array(payloads)),
            trailing_bytes=len(content) - max(map(sum, payloads)),
            ends_with_zeros=not content[-_TAIL_BYTES:].any(),
            container=container_name,
            has_b_frames=stream.codec_context.has_b_frames,
            frame_rate=float(stream.average_rate or stream.guessed_rate or _DEFAULT_FRAME_RATE),
            header_frame_count=stream.frames,
            start_seconds=(_get_container(stream).start_time or 0) / 1e6,
            missing_seconds=duration - end_time,
            seek_offsets=seek_offsets,
            seek_times=seek_times,
        )


def find_transport_sync_errors(path: str, offsets: np.ndarray, indices: np.ndarray) -> list[int]:
    """Returns those of `indices` after whose packet an MPEG transport stream loses sync.

    Args:
        offsets: The byte offset of each video packet.
        indices: Indices into `offsets`. -1 denotes the bytes before the first packet.
    """
    stride = max((188, 192, 204), key=lambda size: np.sum(np.diff(offsets) % size == 0))
    sync_offset = 4 if stride == 192 else 0  # M2TS puts a timestamp before each sync byte.
    content = np.memmap(path, np.uint8, "r")
    bounds = [offsets[0] % stride, *offsets.tolist(), len(content)]
    spans = list(itertools.pairwise(bounds))

    def has_sync_error(start: int, end: int) -> bool:
        sync_bytes = content[start + sync_offset : end : stride]
        return (end - start) % stride != 0 or bool((sync_bytes != 0x47).any())

    return [index for index in indices.tolist() if has_sync_error(*spans[index + 1])]


def _get_container(stream: "av.VideoStream") -> "av.container.InputContainer":
    return cast("av.container.InputContainer", stream.container)


def _read_seek_index(
    stream: "av.VideoStream", load_cues: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """Returns each entry's byte offset and time. FFmpeg loads Matroska's cues on the first seek."""
    import av

    if load_cues:
        with contextlib.suppress(av.FFmpegError):
            _get_container(stream).seek(0)
    entries = np.array([(x.pos, x.timestamp) for x in stream.index_entries], int).reshape(-1, 2)
    return entries[:, 0], entries[:, 1] * float(stream.time_base or 0)


def _compute_overhead_bytes(video_offsets: np.ndarray, payloads: np.ndarray) -> np.ndarray:
    """`payloads` contains the offset and size of every packet of every stream."""
    offsets, groups = np.unique(payloads[:, 0], return_inverse=True)
    gaps = np.diff(offsets) - np.bincount(groups, payloads[:, 1])[:-1]
    return np.maximum.reduceat(np.append(gaps, 0), np.searchsorted(offsets, video_offsets))[:-1]
