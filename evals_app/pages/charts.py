"""Charts, drawn on the server as SVG. Positions are percentages, so a chart fits any width and its text stays legible."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import floor, log10

from django.utils.html import escape, format_html
from django.utils.safestring import SafeString, mark_safe

from evals_app.grading.outcomes import Outcome
from evals_app.models import PackRun
from evals_app.models.runs import trial_id
from evals_app.pages.scores import mean_note
from evals_app.reports.prices import price
from evals_app.reports.score_wording import rounded
from evals_app.runs.changes.change import Change, Kind
from evals_app.trends.pack_history import Cell
from harnesses_app.lib.text import counted, percent_in_words
from harnesses_app.pages.tags import TONE_OF, TONES, duration, percent

# Each model has a shape as well as a colour.
SHAPES = "●■▲◆▼"
# The letter that marks each kind of change, and what the legend says of it.
_OTHER = ("S", "provider or other settings")
_LETTERS = {
    Kind.HARNESS: ("H", "harness"),
    Kind.AGENT: ("A", "agent"),
    Kind.MODEL: ("M", "model"),
    Kind.PACK: ("P", "pack"),
    Kind.JUDGE: ("J", "judge"),
    Kind.PARAMETERS: ("T", "temperature or other parameters"),
}


@dataclass(frozen=True)
class Measure:
    title: str
    of: Callable[[PackRun], float | None]
    show: Callable[[float], str]
    when_absent: str
    ceiling: float | None = None
    # Set if it is the mean of a named score.
    score_name: str | None = None


def _cost_of_100(point: PackRun) -> float | None:
    # A run in which nothing was graded would seem to be free.
    if point.cost_usd is None or point.pass_rate is None:
        return None
    return 100 * point.cost_usd / point.trial_count


PASS_RATE = Measure(
    "Pass rate, with its 95% interval", lambda p: p.pass_rate, percent, "No trial was graded.", 1
)
_NO_SCORES = Measure(
    "Scores", lambda p: None, rounded, "Give a scenario a rubric, or a check a name, to get scores."
)
_TIME_AND_COST = (
    Measure("Median time of a trial", lambda p: p.median_ms, duration, "No trial was graded."),
    Measure(
        "Cost of 100 trials",
        _cost_of_100,
        price,
        "The price is unknown. The operator can set one for the model.",
    ),
)


def measures(score_names: Sequence[str]) -> list[Measure]:
    """What a pack's charts show, in order."""
    scores = [_score_measure(name) for name in score_names] or [_NO_SCORES]
    return [PASS_RATE, *scores, *_TIME_AND_COST]


def _score_measure(name: str) -> Measure:
    return Measure(f"Mean score: {name}", lambda p: p.scores.get(name), rounded, "", 1, score_name=name)


def letters_of(changes: Iterable[Change]) -> dict[str, str]:
    return dict(_LETTERS.get(change.kind, _OTHER) for change in changes)


def ungraded(point: PackRun) -> str:
    """The trials that the run's rate leaves out, in words. It is empty if there are none."""
    counts = ((point.errors, "error"), (point.skipped, "skip"))
    left_out = " and ".join(counted(count, noun) for count, noun in counts if count)
    return left_out and f"{left_out} in {counted(point.trial_count, 'trial')}"


def draw(
    measure: Measure, points: Sequence[PackRun], models: Sequence[str], changes: Mapping[int, list[Change]]
) -> SafeString | None:
    values = {index: value for index, point in enumerate(points) if (value := measure.of(point)) is not None}
    if not values:
        return None
    plot = _Plot(measure, points, values, measure.ceiling or round_up(max(values.values())))
    parts = [*plot.axes(), *(plot.change(index, found) for index, found in changes.items())]
    parts += [plot.series(number, model) for number, model in enumerate(models)]
    partly_graded = [index for index, point in enumerate(points) if ungraded(point)]
    if measure is PASS_RATE:
        parts += [plot.warning(index) for index in partly_graded]
    shown = list(values.values())
    label = f"{measure.title}: first {measure.show(shown[0])}, latest {measure.show(shown[-1])}"
    if partly_graded:
        label += f". {counted(len(partly_graded), 'run')} had errors or skips"
    return mark_safe(f'<svg class="chart" role="group" aria-label="{escape(label)}">{"".join(parts)}</svg>')


@dataclass(frozen=True)
class _Plot:
    measure: Measure
    points: Sequence[PackRun]
    # By index, for the points that have one.
    values: Mapping[int, float]
    top: float

    def x(self, index: int) -> str:
        return f"{100 * index / (len(self.points) - 1):.2f}" if len(self.points) > 1 else "50"

    def y(self, value: float | None) -> str:
        return f"{100 - 100 * (value or 0) / self.top:.2f}"

    def axes(self) -> Iterator[str]:
        for tick in (0, self.top / 2, self.top):
            yield f'<line x2="100%" y1="{self.y(tick)}%" y2="{self.y(tick)}%"/>'
            yield f'<text x="-9" y="{self.y(tick)}%" dy="4" text-anchor="end">{self.measure.show(tick)}</text>'
        last = len(self.points) - 1
        for index, anchor in {0: "start", last: "end" if last else "middle"}.items():
            moment = f"{self.points[index].created_at:%d %b %H:%M}".lstrip("0")
            yield f'<text x="{self.x(index)}%" y="100%" dy="18" text-anchor="{anchor}">{moment}</text>'

    def change(self, index: int, found: list[Change]) -> str:
        letters, x = "".join(letters_of(found)), self.x(index)
        if len(letters) > 2:
            # More would run into the next mark.
            letters = f"{letters[0]}+"
        words = escape("; ".join(change.text for change in found))
        return (
            f'<line class="change" x1="{x}%" x2="{x}%" y2="100%"/>'
            f'<g><title>{words}</title><text x="{x}%" y="-7" text-anchor="middle">{letters}</text></g>'
        )

    def warning(self, index: int) -> str:
        """Beside the run's point, or at the foot if nothing was graded and it has none."""
        point, value = self.points[index], self.values.get(index, 0)
        offset = 12 if value > self.top / 2 else -12
        return (
            f'<a class="ungraded" href="/runs/{point.run_id}" tabindex="-1"><title>{ungraded(point)}</title>'
            f'<text x="{self.x(index)}%" y="{self.y(value)}%" dy="{offset}">!</text></a>'
        )

    def series(self, number: int, model: str) -> str:
        own = [index for index in self.values if self.points[index].model == model]
        line = " ".join(f"{self.x(index)},{self.y(self.values[index])}" for index in own)
        band, lone_interval = self._intervals(own if self.measure is PASS_RATE else [])
        marks = "".join(self._mark(index, SHAPES[number % len(SHAPES)]) for index in own)
        return (
            f'<g class="series-{number % len(SHAPES)}">{lone_interval}'
            '<svg viewBox="0 0 100 100" preserveAspectRatio="none">'
            f'<polygon points="{band}"/><polyline points="{line}"/></svg>{marks}</g>'
        )

    def _intervals(self, indexes: list[int]) -> tuple[str, str]:
        """The outline of the band, and a line in its place where one point gives it no width."""
        lows = [(self.x(index), self.y(self.points[index].pass_rate_low)) for index in indexes]
        highs = [(self.x(index), self.y(self.points[index].pass_rate_high)) for index in indexes]
        band = " ".join(map(",".join, lows + highs[::-1]))
        if len(indexes) != 1:
            return band, ""
        (x, low), (_, high) = *lows, *highs
        return band, f'<line class="interval" x1="{x}%" x2="{x}%" y1="{low}%" y2="{high}%"/>'

    def _mark(self, index: int, shape: str) -> str:
        point, value = self.points[index], self.values[index]
        return (
            f'<a href="/runs/{point.run_id}" tabindex="-1"><title>{_caption(self.measure, point, value)}</title>'
            f'<text x="{self.x(index)}%" y="{self.y(value)}%">{shape}</text></a>'
        )


def _caption(measure: Measure, point: PackRun, value: float) -> str:
    note = ""
    if measure is PASS_RATE:
        note = f"{percent(point.pass_rate_low)} to {percent(point.pass_rate_high)}"
    elif measure.score_name:
        note = mean_note(point, measure.score_name)
    shown = f"{measure.show(value)} ({note})" if note else measure.show(value)
    caption = f"{shown} on {point.model}, {point.created_at:%d %b %Y %H:%M} UTC"
    return escape(f"{caption}, with {ungraded(point)}" if ungraded(point) else caption)


def sparkline(points: Sequence[PackRun]) -> SafeString | str:
    """A run with errors or skips has a ring, which is at the foot if nothing was graded."""
    if all(point.pass_rate is None for point in points):
        return ""
    line, marks, words = [], [], []
    for index, point in enumerate(points):
        x = 120 - 120 * (len(points) - 1 - index) / max(len(points) - 1, 1)
        y = 21 - 20 * (point.pass_rate or 0)
        rate = "nothing graded"
        if point.pass_rate is not None:
            line.append(f"{x:.1f},{y:.1f}")
            rate = percent_in_words(point.pass_rate)
        words.append(f"{rate} with {ungraded(point)}" if ungraded(point) else rate)
        if ungraded(point) or point is points[-1]:
            style = "odd ungraded" if ungraded(point) else TONE_OF[point.result]
            marks.append(f'<circle class="{style}" cx="{x:.1f}" cy="{y:.1f}" r="2.5"/>')
    return format_html(
        '<svg class="sparkline" role="img"><title>Pass rates, oldest first: {}</title>'
        '<rect width="120" y="1" height="20" rx="2"/><polyline points="{}"/>{}</svg>',
        ", ".join(words),
        " ".join(line),
        mark_safe("".join(marks)),
    )


def round_up(value: float) -> float:
    unit = 10.0 ** floor(log10(value)) if value > 0 else 1
    return next(step * unit for step in (1, 2, 4, 6, 8, 10) if step * unit >= value * (1 - 1e-9))


def heat_cells(cells: Sequence[Cell | None]) -> SafeString:
    """A row of the heat map. It is built here because a template takes too long over a thousand cells."""
    return mark_safe("".join(f"<td>{_heat_link(cell) if cell else ''}</td>" for cell in cells))


def _heat_link(cell: Cell) -> str:
    worst, passes, total = cell.worst, cell.counts.get(Outcome.PASS, 0), sum(cell.counts.values())
    tone = "warn" if worst == Outcome.FAIL and passes else TONE_OF.get(worst, "plain")
    sign = f"{passes}/{total}" if tone == "warn" else TONES[tone][0]
    words = ", ".join(f"{count} {outcome}" for outcome, count in cell.counts.items())
    # The row's own link leads to all of these, so the keyboard need not stop at each.
    address = f"/trials/{trial_id(cell.first_trials[worst])}"
    return f'<a class="{tone}" href="{address}" tabindex="-1" title="{words}" aria-label="{words}">{sign}</a>'
