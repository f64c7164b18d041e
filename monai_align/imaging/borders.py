"""Finding the exposed field inside the frames that scanners, viewers and collimators leave around it.

A frame is a band of one grey, with at most noise and letters in it, that ends in a straight edge. The air beside a
patient is of one grey too, but ends in the patient's outline, and stays. Frames are peeled from the outside in, so a
framed image ends up with the same box as the bare one.
"""

from __future__ import annotations

import numpy as np

from monai_align.imaging.limits import MIN_SIDE

Box = tuple[slice, slice]

_SAMPLES = 256  # of each row or column, at least
_MOST_FRAMES = 6  # inside one another
# As fractions of the range of grey:
_SHADING = 0.04  # how far a frame strays from its grey, noise aside
_MOST_NOISE = 0.2  # and with noise
_FAINTEST_EDGE = 0.003
_STRONG_EDGE = 0.25  # well above the change at the outline of a lung
# As fractions of the image's side:
_THICKEST_STROKE = 0.06
_WIDEST_EDGE = 0.025


def _without_constant_lines(pixels: np.ndarray) -> Box:
    top, left = 0, 0
    while pixels.size:
        rows = np.flatnonzero(pixels.min(1) != pixels.max(1))
        inner = pixels[rows[0] : rows[-1] + 1] if len(rows) else pixels[:0]
        columns = np.flatnonzero(inner.min(0) != inner.max(0)) if len(rows) else rows
        if not len(columns):
            return slice(0, 0), slice(0, 0)
        inner = inner[:, columns[0] : columns[-1] + 1]
        if inner.shape == pixels.shape:
            break
        pixels, top, left = inner, top + rows[0], left + columns[0]
    return slice(top, top + pixels.shape[0]), slice(left, left + pixels.shape[1])


def _first_solid(marked: np.ndarray) -> int:
    """The first line by which a marked patch has become too thick to be a letter. 0 if there is none."""
    depth, width = (max(2, round(_THICKEST_STROKE * side)) for side in marked.shape)
    sums = np.pad(marked.cumsum(0, np.int32).cumsum(1, np.int32), ((1, 0), (1, 0)))
    patches = sums[depth:, width:] - sums[:-depth, width:] - sums[depth:, :-width] + sums[:-depth, :-width]
    solid = np.flatnonzero(patches.max(1) >= 0.9 * depth * width)
    return int(solid[0]) + depth // 2 if len(solid) else 0


def _share_apart(first: np.ndarray, second: np.ndarray) -> float:
    """The Kolmogorov-Smirnov distance of two sorted lines."""
    greys = np.concatenate([first, second])
    return np.abs(first.searchsorted(greys, "right") - second.searchsorted(greys, "right")).max() / len(first)


def _ground(line: np.ndarray) -> tuple[float, float]:
    """The commonest grey of a line that may run through letters, and the standard deviation of its noise."""
    ordered, third = np.sort(line), len(line) // 3
    densest = (ordered[third:] - ordered[:-third]).argmin()
    # From near neighbours, or the patient's shading would pass for noise.
    return ordered[densest + third // 2], 1.6 * np.percentile(np.abs(line[2:] - line[:-2]), 33)


class _Side:
    """The rows or columns of an image from one side inwards, with the range of grey scaled to 1.

    An edge at `depth` has that many lines outside it.
    """

    def __init__(self, lines: np.ndarray, grey_range: float) -> None:
        self.lines = lines[:, :: max(1, lines.shape[1] // _SAMPLES)].astype(np.float32) / grey_range
        self.blur = max(2, round(_WIDEST_EDGE * len(lines)))
        self.ground, noise = _ground(self.lines[0])
        marked = np.abs(self.lines - self.ground) > min(_SHADING + 3 * noise, _MOST_NOISE)
        self.clean = marked.mean(1) < 0.1
        reach = min(_first_solid(marked), len(lines) - self.blur) if self.clean[: len(lines) // 8].any() else 0
        #: Where an edge may be: after a line of the ground's grey, and before anything that may be the patient.
        self.depths = (np.flatnonzero(self.clean[:reach]) + 1).tolist()
        without_letters = np.where(marked & self.clean[:, None], self.ground, self.lines)
        self.ordered = np.sort(without_letters[: reach + 2 * self.blur], axis=1)
        #: How much the greys of each line differ from those of the line before.
        self.steps = np.abs(np.diff(self.ordered, axis=0, prepend=self.ordered[:1])).mean(1)

    def _sharp_edge(self, depth: int) -> int:
        """A step that stands out from those around it, however faint: noise against smooth air is one."""
        near = max(1, len(self.lines) // _SAMPLES)  # an enlarged picture's edges take several lines
        if self.steps[depth] < _FAINTEST_EDGE / near:
            return 0
        if _share_apart(self.ordered[max(0, depth - near)], self.ordered[depth + near - 1]) < 0.25:
            return 0
        if self.steps[depth] < 4 * np.median(self.steps[max(1, depth - self.blur) : depth + self.blur]):
            return 0
        return depth + int(self.steps[depth : depth + near].argmax())

    def _soft_edge(self, depth: int) -> int:
        """A strong change along most of a line, as a collimator or an image that lies askew makes it."""
        change = np.abs(self.lines[depth + self.blur - 1] - self.lines[depth - 1])
        if self.clean[depth] or np.mean(change > _STRONG_EDGE) < 0.6:
            return 0
        return depth + int(self.steps[depth : depth + self.blur].argmax())

    def frame(self) -> int:
        """The depth of its frame, or 0."""
        for depth in self.depths:
            if np.ptp(self.lines[depth - 1]) == 0:  # between a margin's letters and the image
                return depth
            if edge := self._sharp_edge(depth) or self._soft_edge(depth):
                return edge
        return 0

    def faint_frame(self) -> int:
        """Where its even band ends, for a side that is known to have a frame."""
        for depth in self.depths:
            if depth > 3 and self.steps[depth] > max(2.5 * np.median(self.steps[1:depth]), _FAINTEST_EDGE):
                return depth
        return 0


def _without_frames(pixels: np.ndarray) -> Box:
    (height, width), step = pixels.shape, max(1, min(pixels.shape) // _SAMPLES)
    grey_range = float(np.ptp(np.percentile(pixels[::step, ::step], [1, 99])))
    if not grey_range or min(height, width) < MIN_SIDE:
        return slice(0, height), slice(0, width)
    sides = [_Side(lines, grey_range) for lines in (pixels, pixels[::-1], pixels.T, pixels.T[::-1])]
    depths = [side.frame() for side in sides]
    grounds = np.array([side.ground for side, depth in zip(sides, depths, strict=True) if depth > side.blur / 2])
    for number, side in enumerate(sides):
        # White against the abdomen, or black against air, leaves little of an edge, but the other sides tell.
        if not depths[number] and np.sum(np.abs(grounds - side.ground) < 2 * _SHADING) >= 2:
            depths[number] = side.faint_frame()
    top, bottom, left, right = depths
    if top and bottom and np.ptp(pixels[[top - 1, height - bottom]]) == 0:
        left = right = 0  # until these margins are gone, they make the air beside the patient look like a frame
    return slice(top, height - bottom), slice(left, width - right)


def _within(outer: Box, inner: Box) -> Box:
    rows, columns = (slice(a.start + b.start, a.start + b.stop) for a, b in zip(outer, inner, strict=True))
    return rows, columns


def content_box(pixels: np.ndarray) -> Box:
    """The rows and columns inside all borders, which would shift the whole histogram. Empty for a blank image."""
    box = _without_constant_lines(pixels)
    for _ in range(_MOST_FRAMES):
        if not pixels[box].size:
            break
        inner = _within(box, _without_frames(pixels[box]))
        if inner == box:
            break
        box = _within(inner, _without_constant_lines(pixels[inner]))
    return box
