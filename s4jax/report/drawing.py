"""Labels and detections, drawn on their image."""

import colorsys
import functools
from collections.abc import Sequence

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from s4jax.geometry.shapes import Polygons, Shape
from s4jax.structures import Detections, Objects, Origin, State

type Colour = tuple[int, ...]

# From Okabe and Ito's palette, which colour-blind readers can tell apart.
STATE_COLOURS: dict[State, Colour] = {
    State.POSITIVE: (86, 180, 233),
    State.IGNORE: (240, 228, 66),
    State.HARD_NEGATIVE: (213, 94, 0),
}


def draw(
    pixels: np.ndarray,
    table: Objects | Detections,
    classes: Sequence[str],
    longest_side: int | None = None,
) -> np.ndarray:
    """A copy of the RGB image with labels coloured by state, or detections by class.

    The image is resized to `longest_side` first, so that lines and captions stay sharp.
    """
    image = Image.fromarray(pixels)
    if longest_side:
        size = np.multiply(image.size, longest_side / max(image.size)).round().clip(1)
        image = image.resize(size.astype(int).tolist(), reducing_gap=2)
    scale = np.divide(image.size, pixels.shape[1::-1])
    stroke = max(2, round(max(image.size) / 600))
    pen, font = ImageDraw.Draw(image), _font(6 * stroke)
    corners = table.boxes.reshape(-1, 2, 2) * scale
    styles = [_style(table, row, classes) for row in range(len(table))]
    for box, shape, (colour, _) in zip(corners, table.shapes, styles, strict=True):
        pen.rectangle(box.ravel().tolist(), outline=colour, width=stroke if shape is None else 1)
        for outline in _outlines(shape):
            closed = np.concatenate([outline, outline[:1]]) * scale
            pen.line(closed.ravel().tolist(), colour, stroke, joint="curve")
    # Captions come last and the surest last of all, so that nothing lesser covers them.
    for row in np.argsort(table.scores, kind="stable"):
        colour, caption = styles[row]
        if caption:
            _, _, width, height = pen.textbbox((0, 0), caption, font)
            x, y = corners[row, 0]
            x, y = max(min(x, image.width - width - 2), 0), max(y - height - 1, 0)
            pen.rectangle((x, y, x + width + 2, y + height + 1), colour)
            pen.text((x + 1, y), caption, "black", font)
    return np.array(image)


def _style(table: Objects | Detections, row: int, classes: Sequence[str]) -> tuple[Colour, str]:
    """A colour and a caption. The name of a sole class would only hide small objects."""
    label = table.classes[row]
    name = classes[label] if len(classes) > 1 else ""
    scored = f"{name} {table.scores[row]:.2f}".strip()
    if isinstance(table, Detections):
        return _class_colour(label), scored
    captions = {Origin.HUMAN: name, Origin.DETECTOR: scored, Origin.TRACKER: f"{name} tracked"}
    return STATE_COLOURS[table.states[row]], captions[table.origins[row]].strip()


def _class_colour(label: int) -> Colour:
    """Steps of the golden ratio keep the hues of any number of classes far apart."""
    return tuple(round(255 * c) for c in colorsys.hsv_to_rgb((0.3 + 0.618 * label) % 1, 0.6, 1))


def _outlines(shape: Shape | None) -> Sequence[np.ndarray]:
    if isinstance(shape, Polygons):
        return shape.parts
    if shape is None or not shape.pixels.any():
        return ()
    contours, _ = cv2.findContours(
        shape.pixels.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE
    )
    return [contour.reshape(-1, 2) + np.array([shape.x, shape.y]) for contour in contours]


@functools.cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)
