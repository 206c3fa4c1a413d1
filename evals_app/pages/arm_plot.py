"""An experiment's arms as points: pass rate, with its interval, against cost.

As in the other charts, positions are percentages, so the plot fits any width and its text stays legible.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from math import ceil, dist, floor, log10

from django.utils.html import escape
from django.utils.safestring import SafeString, mark_safe

from evals_app.pages.charts import round_up
from evals_app.reports.prices import price
from harnesses_app.lib.text import Json
from harnesses_app.pages.tags import duration, percent

# In pixels. The height is the style sheet's. Letters are kept apart at the widths of a phone and of a desktop.
_HEIGHT, _WIDTHS = 260, (270, 520)
_LETTER_RADIUS = 9
# Where a letter may stand, from its point, nearest first.
_OFFSETS = [
    (side * across, down)
    for across in (18, 39, 60)
    for down in (0, 21, -21, 42, -42, 63, -63)
    for side in (1, -1)
]
# Values that span more than this ratio get a logarithmic axis.
_WIDE_RATIO = 10
# If some prices are unknown, the axis ends at the first of these, and those arms stand beyond the second.
_AXIS_END, _UNKNOWN_START = 70, 78


@dataclass(frozen=True)
class ArmPlot:
    title: str
    note: str
    svg: SafeString


@dataclass(frozen=True)
class _Point:
    arm: Json
    x: float
    y: float

    def pixels(self, width: int, offset: tuple[int, int] = (0, 0)) -> tuple[float, float]:
        return self.x * width / 100 + offset[0], self.y * _HEIGHT / 100 + offset[1]


class _Axis:
    """The horizontal axis, which ends at `end` per cent of the width."""

    def __init__(self, values: Sequence[float], end: float) -> None:
        least, most, self._end = min(values), max(values), end
        self.is_logarithmic = least > 0 and most > _WIDE_RATIO * least
        if self.is_logarithmic:
            first, last = floor(log10(least)), ceil(log10(most))
            self._span = (float(first), float(last))
            self.ticks = [10.0**power for power in range(first, last + 1, ceil((last - first) / 3))]
        else:
            top = round_up(most)
            self._span = (0.0, top)
            self.ticks = [0, top / 2, top]

    def place(self, value: float) -> float:
        start, stop = self._span
        return self._end * ((log10(value) if self.is_logarithmic else value) - start) / (stop - start)


def arm_tone(arm: Json) -> str:
    if arm["is_worse_than_best"]:
        return "bad"
    if arm["has_errors"] or arm["pass_rate"] is None:
        return "odd"
    return "good" if arm["is_cheapest"] else "busy"


def plot_arms(arms: Sequence[Json]) -> ArmPlot | None:
    """Against time if no price is known. None if no arm has a pass rate."""
    ranked = [arm for arm in arms if arm["pass_rate"] is not None]
    if not ranked:
        return None
    show: Callable[[float], str]
    if any(arm["cost_of_100_usd"] is not None for arm in ranked):
        title, note = "Quality against cost", ""
        key, name, show = "cost_of_100_usd", "Cost of 100 trials", price
    else:
        title, note = (
            "Quality against time",
            "No arm has a known price, so the plot shows time in place of cost.",
        )
        key, name, show = "median_ms", "Median time of a trial", duration
    unknown = [arm for arm in ranked if arm[key] is None]
    axis = _Axis([arm[key] for arm in ranked if arm[key] is not None], _AXIS_END if unknown else 100)
    bottom = _lowest_rate(ranked)

    def height(rate: float) -> float:
        return 100 * (1 - rate) / (1 - bottom)

    points = []
    for arm in ranked:
        if arm[key] is None:
            x = _UNKNOWN_START + (100 - _UNKNOWN_START) * (unknown.index(arm) + 1) / (len(unknown) + 1)
        else:
            x = axis.place(arm[key])
        points.append(_Point(arm, x, height(arm["pass_rate"])))
    parts = [*_unknown_strip(unknown), *_rate_lines(bottom), *_ticks(axis, name, show)]
    parts += [_interval(point, *map(height, point.arm["interval"])) for point in points]
    parts += [_letter(point, offset) for point, offset in _letter_offsets(points)]
    label = f"Pass rate against {name.lower()}. The table of arms has the same figures."
    return ArmPlot(
        title,
        note,
        mark_safe(f'<svg class="chart arms" role="img" aria-label="{label}">{"".join(parts)}</svg>'),
    )


def _lowest_rate(arms: Sequence[Json]) -> float:
    """Where the vertical axis starts: at a multiple of 20%, so that its four steps are round numbers."""
    lowest: float = min(arm["interval"][0] for arm in arms)
    return min(floor(lowest * 5), 4) / 5


def _rate_lines(bottom: float) -> Iterator[str]:
    for step in range(5):
        y, rate = 25 * step, 1 - (1 - bottom) * step / 4
        yield f'<line x2="100%" y1="{y}%" y2="{y}%"/>'
        yield f'<text x="-12" y="{y}%" dy="4" text-anchor="end">{rate:.0%}</text>'


def _ticks(axis: _Axis, name: str, show: Callable[[float], str]) -> Iterator[str]:
    for tick in axis.ticks:
        x = f"{axis.place(tick):.2f}%"
        yield f'<line x1="{x}" x2="{x}" y2="100%"/>'
        yield f'<text x="{x}" y="100%" dy="22" text-anchor="middle">{show(tick)}</text>'
    scale = ", on a logarithmic scale" if axis.is_logarithmic else ""
    yield f'<text x="50%" y="100%" dy="40" text-anchor="middle">{name}{scale}</text>'


def _unknown_strip(unknown: Sequence[Json]) -> Iterator[str]:
    if unknown:
        yield f'<rect class="unknown" x="{_UNKNOWN_START}%" width="{100 - _UNKNOWN_START}%" height="100%"/>'
        yield f'<text x="{(_UNKNOWN_START + 100) / 2}%" y="100%" dy="22" text-anchor="middle">unknown</text>'


def _interval(point: _Point, low: float, high: float) -> str:
    x = f"{point.x:.2f}%"
    return f'<line class="range {arm_tone(point.arm)}" x1="{x}" x2="{x}" y1="{low:.2f}%" y2="{high:.2f}%"/>'


def _letter(point: _Point, offset: tuple[int, int]) -> str:
    """The point itself, and its letter at the end of a short line."""
    arm, (x, y) = point.arm, offset
    interval = " to ".join(map(percent, arm["interval"]))
    caption = f"{arm['label']}: {percent(arm['pass_rate'])} ({interval})"
    return (
        f'<svg class="point {arm_tone(arm)}" x="{point.x:.2f}%" y="{point.y:.2f}%"><title>{escape(caption)}</title>'
        f'<line x2="{x}" y2="{y}"/><circle r="4"/><circle class="disc" cx="{x}" cy="{y}" r="{_LETTER_RADIUS}"/>'
        f'<text x="{x}" y="{y}">{arm["arm"]}</text></svg>'
    )


def _letter_offsets(points: Sequence[_Point]) -> list[tuple[_Point, tuple[int, int]]]:
    """For each point, the nearest place for its letter that is inside the plot and covers nothing."""
    placed: list[tuple[_Point, tuple[int, int]]] = []

    def clashes(point: _Point, offset: tuple[int, int]) -> int:
        count = 0
        for width in _WIDTHS:
            x, y = here = point.pixels(width, offset)
            count += 2 * (not (0 <= x <= width + _LETTER_RADIUS and 0 <= y <= _HEIGHT))
            count += sum(dist(here, other.pixels(width)) < _LETTER_RADIUS + 5 for other in points)
            count += 2 * sum(
                dist(here, other.pixels(width, at)) < 2 * _LETTER_RADIUS + 1 for other, at in placed
            )
        return count

    for point in points:
        placed.append((point, min(_OFFSETS, key=lambda offset: clashes(point, offset))))
    return placed
