"""Decodes a video in display order, and omits every frame that depends on corrupt data."""

import collections
import itertools
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

import cv2
import numpy as np

from s4jax import process
from s4jax.data.video_index import MAX_REORDER_DEPTH, VideoIndex
from s4jax.data.video_packets import iterate_packets, open_video_stream

if TYPE_CHECKING:
    import av
    from av.video.reformatter import VideoReformatter

_MAX_THREADS = 16
_MAX_OUTPUT_DELAY = 2 * MAX_REORDER_DEPTH + 2  # In packets, of which an interlaced frame has two.
_CODECS_WITH_HIDDEN_FRAMES = ("mpeg4", "vp8", "vp9")


class DecodedFrame(NamedTuple):
    number: int
    time: float
    pixels: np.ndarray


def decode_frames(
    path: str, index: VideoIndex, numbers: Iterable[int], exact: bool
) -> Iterator[DecodedFrame]:
    """Yields those of the frames in `numbers`, which must ascend, that are intact.

    Args:
        path: An absolute local path.
        exact: Whether to stop at a corruption after which frame numbers are only lower bounds.
    """
    from av.video.reformatter import VideoReformatter

    reformatter = VideoReformatter()
    with open_video_stream(path) as stream:
        # Seeking is inexact at a variable frame rate, so skipped frames are decoded too.
        frames = _Decoder(stream, index).iterate_intact_frames(exact)
        number, frame = -1, None
        for requested in numbers:
            while number < requested:
                number, frame = next(frames, (number, None))
                if frame is None:
                    return
            if frame is None or number > requested:
                continue
            time = number / index.frame_rate if index.times is None else index.times[frame.pts]
            yield DecodedFrame(number, float(time), _convert_to_upright_rgb(frame, reformatter))


def _convert_to_upright_rgb(frame: "av.VideoFrame", reformatter: "VideoReformatter") -> np.ndarray:
    """Reproduces OpenCV's pixels, from which the fingerprints of stored runs derive. OpenCV
    converts to BGR, which above 8 bits rounds differently from RGB."""
    is_8_bit = frame.format.components[0].bits == 8
    converted = reformatter.reformat(
        frame,
        format="rgb24" if is_8_bit else "bgr24",
        interpolation="BICUBIC",
        threads=_get_thread_count(),
    )
    upright = np.rot90(converted.to_ndarray(), round(frame.rotation / 90))
    pixels = np.ascontiguousarray(upright, np.uint8)
    return pixels if is_8_bit else cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB)


def _get_thread_count() -> int:
    return min(process.cores(), _MAX_THREADS)


class _Decoder:
    """One pass over a stream. Each frame's `pts` is replaced by the index of its packet."""

    def __init__(self, stream: "av.VideoStream", index: VideoIndex) -> None:
        self._stream, self._index = stream, index
        self._packet_count = len(index.numbers)
        # Corruption usually starts inside the packet before the first one that fails.
        self._lookahead = index.reorder_depth + 1
        self._is_corrupt = index.is_corrupt.copy()
        self._is_hidden = np.zeros(self._packet_count, bool)
        """Whether the packet is intact and yields no frame of its own."""
        self._has_decode_error = False

    def iterate_intact_frames(self, exact: bool) -> Iterator[tuple[int, "av.VideoFrame"]]:
        """Yields frames with their numbers. After a corrupt packet, resumes at the next keyframe,
        because the decoder substitutes other frames' pixels for a missing reference."""
        from av.video.frame import PictureType

        index, number, checked_count = self._index, -1, 0
        is_synchronized = not index.is_start_lost
        recent_indices: collections.deque[int] = collections.deque(maxlen=MAX_REORDER_DEPTH)
        for packet_index, frame in self._iterate_resolved_frames():
            end = packet_index + self._lookahead + 1
            if exact and index.exact_packet_count < min(end, self._packet_count):
                return
            if is_synchronized:
                is_synchronized = not self._is_corrupt[checked_count:end].any()
                number += is_synchronized
            elif frame.key_frame and frame.pict_type == PictureType.I:
                is_synchronized = self._is_intact_keyframe(slice(packet_index, end))
                if is_synchronized:
                    if exact and self._has_hidden_frames(packet_index):
                        return
                    keyframe_number = self._compute_keyframe_number(packet_index, recent_indices)
                    number = max(keyframe_number, number + 1)
            if is_synchronized:
                checked_count = max(checked_count, end)
                yield number, frame
            recent_indices.append(packet_index)

    def _is_intact_keyframe(self, window: slice) -> bool:
        """Its leading frames may fail to decode, since they reference the corrupt frames."""
        is_undecodable = self._is_corrupt[window] & ~self._index.is_leading[window]
        return not (is_undecodable | self._index.is_corrupt[window]).any()

    def _compute_keyframe_number(self, packet_index: int, recent_indices: Iterable[int]) -> int:
        """`recent_indices` are the packet indices of the frames output just before it."""
        number = self._index.numbers[packet_index] - self._is_hidden[:packet_index].sum()
        if self._index.times is None:
            number += sum(other > packet_index for other in recent_indices)
        return int(number)

    def _has_hidden_frames(self, packet_count: int) -> bool:
        """In a stream with hidden frames, a count of corrupt packets is not a count of frames."""
        return bool((self._is_hidden & ~self._index.is_optional)[:packet_count].any())

    def _iterate_resolved_frames(self) -> Iterator[tuple[int, "av.VideoFrame"]]:
        """Delays each frame until all packets within its lookahead are known to be intact or not.

        Decoders drop some corrupt packets without an error, and report other errors late, so a
        packet is judged by whether its frame appears.
        """
        is_decoded = np.zeros(self._packet_count, bool)
        pending: collections.deque[tuple[int, av.VideoFrame]] = collections.deque()
        resolved_count, may_hide_frames = 0, self._stream.name in _CODECS_WITH_HIDDEN_FRAMES
        for frame in itertools.chain(self._decode_packets(), [None]):
            overdue_count = self._packet_count
            if frame is not None:
                if frame.pts is None:
                    continue
                is_decoded[frame.pts] = True
                self._is_corrupt[frame.pts] |= frame.is_corrupt
                may_hide_frames |= frame.interlaced_frame  # Each field can have its own packet.
                pending.append((frame.pts, frame))
                overdue_count = frame.pts - _MAX_OUTPUT_DELAY
            while resolved_count < self._packet_count:
                if not is_decoded[resolved_count]:
                    if resolved_count >= overdue_count:
                        break
                    self._classify_missing_frame(resolved_count, may_hide_frames)
                resolved_count += 1
            while pending and (frame is None or pending[0][0] + self._lookahead < resolved_count):
                yield pending.popleft()

    def _classify_missing_frame(self, packet_index: int, may_hide_frames: bool) -> None:
        follows_corruption = self._has_decode_error or self._is_corrupt[: packet_index + 1].any()
        is_hidden = self._index.is_optional[packet_index] or (
            may_hide_frames and not follows_corruption and not self._index.is_start_lost
        )
        (self._is_hidden if is_hidden else self._is_corrupt)[packet_index] = True

    def _decode_packets(self) -> Iterator["av.VideoFrame"]:
        import av

        codec = self._stream.codec_context
        codec.thread_type, codec.thread_count = "AUTO", _get_thread_count()
        for packet in itertools.chain(self._iterate_intact_packets(), [None]):
            try:
                yield from codec.decode(packet)
            except av.FFmpegError:
                self._has_decode_error = True

    def _iterate_intact_packets(self) -> Iterator["av.Packet"]:
        stream = self._stream
        packets = (x for x in iterate_packets(stream) if x.stream_index == stream.index)
        for packet_index, packet in enumerate(itertools.islice(packets, self._packet_count)):
            if not self._index.is_corrupt[packet_index]:
                packet.pts = packet.dts = packet_index
                yield packet
