"""Finding the exposed field inside the frames that scanners, viewers and collimators leave around it.

A frame is a band of one grey, with at most noise and letters in it, that ends in a straight edge. The air beside a
patient is of one grey too, but ends in the patient's outline, and stays. Frames are peeled from the outside in, so a
framed film ends up with the same box as the bare one.
"""

from __future__ import annotations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

Box = tuple[slice, slice]

_SAMPLES = 256  # of each row or column, at least
_MOST_FRAMES = 6  # inside one another
# As shares of the range of grey:
_SHADING, _MOST_NOISE, _FAINTEST_EDGE, _STRONG_EDGE = 0.04, 0.2, 0.003, 0.2
# As shares of the image's side:
_THICKEST_STROKE, _WIDEST_EDGE = 0.06, 0.02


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
    sums = np.pad(marked.cumsum(0).cumsum(1), ((1, 0), (1, 0)))
    patches = sums[depth:, width:] - sums[:-depth, width:] - sums[depth:, :-width] + sums[:-depth, :-width]
    solid = np.flatnonzero(patches.max(1) >= 0.9 * depth * width)
    return int(solid[0]) + depth // 2 if len(solid) else 0


def _share_apart(first: np.ndarray, second: np.ndarray) -> float:
    """The Kolmogorov-Smirnov distance of two sorted lines."""
    greys = np.concatenate([first, second])
    return np.abs(first.searchsorted(greys, "right") - second.searchsorted(greys, "right")).max() / len(first)


def _frame_depth(lines: np.ndarray, grey_range: float) -> int:
    """How many of the first lines are a frame."""
    lines = lines[:, :: max(1, lines.shape[1] // _SAMPLES)].astype(np.float32) / grey_range
    ground = np.median(lines[0])
    tolerance = _SHADING + 5 * np.median(np.abs(lines[0] - ground))
    if tolerance > _MOST_NOISE:
        return 0
    marked = np.abs(lines - ground) > tolerance
    reach = _first_solid(marked)
    blur = max(2, round(_WIDEST_EDGE * len(lines)))
    ordered = np.sort(lines[: reach + 3 * blur + 1], axis=1)
    steps = np.abs(np.diff(ordered, axis=0)).mean(1)  # steps[i] is from line i to the next
    if not reach:
        return 0
    around = sliding_window_view(np.pad(steps, 2 * blur, "reflect"), 4 * blur + 1)
    usual = np.median(around, axis=1)
    clean = marked.mean(1) < 0.1
    near = max(1, blur // 5)
    for last in np.flatnonzero(clean[:reach]):
        if np.ptp(lines[last]) == 0:
            return last + 1
        peak = last + steps[last : last + near + 1].argmax()
        if steps[last] > max(4 * usual[last], _FAINTEST_EDGE / near) and _share_apart(ordered[max(0, last + 1 - near)], ordered[last + near]) > 0.25:
            return peak + 1
        if not clean[last + 1] and np.mean(np.abs(lines[last + blur] - ground) > _STRONG_EDGE) > 0.6:
            return last + 1 + steps[last : last + blur].argmax()
    return 0


def _without_frames(pixels: np.ndarray) -> Box:
    step = max(1, min(pixels.shape) // _SAMPLES)
    grey_range = float(np.ptp(np.percentile(pixels[::step, ::step], [1, 99])))
    if not grey_range or min(pixels.shape) < 32:
        return slice(0, pixels.shape[0]), slice(0, pixels.shape[1])
    top, bottom, left, right = (_frame_depth(lines, grey_range) for lines in (pixels, pixels[::-1], pixels.T, pixels.T[::-1]))
    return slice(top, pixels.shape[0] - bottom), slice(left, pixels.shape[1] - right)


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
