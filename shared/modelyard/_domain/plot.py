"""A small line or scatter plot, as a tree of elements that the web page builds and `as_markup` writes out.

Positions across are percentages, so it fits any width while its text keeps its size.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from html import escape
from typing import Any, NamedTuple

# The pixels above the plot, and below it for the axis. The style sheet leaves room on the left.
_ABOVE, _BELOW = 12, 38
_MOST_NAMES = 8

# A tag, its attributes, and then its children, which are elements or text.
Element = list[Any]
_Scale = Callable[[float], float]


class Point(NamedTuple):
    x: float
    y: float
    interval: tuple[float, float] | None = None
    # Points with names are not joined.
    name: str = ""


def plot(
    x: str,
    y: str,
    series: Mapping[str, Sequence[Point]],
    *,
    target: float | None = None,
    from_zero: bool = True,
    height: int = 200,
) -> Element | None:
    """`x` and `y` name the axes. `target` is drawn where it is near enough to matter. None if there are no points."""
    if not (points := [point for line in series.values() for point in line]):
        return None
    heights = [value for point in points for value in point.interval or (point.y,)]
    target = target if target and target <= 2 * max(heights) else None
    bottom = height - _BELOW
    x_ticks, across = _axis([0, *(point.x for point in points)], 0, 100)
    y_ticks, up = _axis([*heights, *([0] if from_zero else []), *([target] if target else [])], bottom, _ABOVE)

    def line(kind: str, x1: float, y1: float, x2: float, y2: float) -> Element:
        return ["line", {"class": kind, "x1": f"{across(x1)}%", "y1": up(y1), "x2": f"{across(x2)}%", "y2": up(y2)}]

    def describe(point: Point) -> str:
        return f"{point.name} {y}: {point.y:.4g}, {x}: {point.x:.4g}".strip()

    def marks(points: Sequence[Point]) -> Iterator[Element]:
        for index, point in enumerate(points):
            left = across(point.x)
            if index and not point.name:
                yield line("mark", points[index - 1].x, points[index - 1].y, point.x, point.y)
            if point.interval:
                yield line("mark", point.x, point.interval[0], point.x, point.interval[1])
            if point.name and index < _MOST_NAMES:
                yield _label(point.name, left, up(point.y) + 4, dx=-9 if left > 60 else 9, kind="name")
            yield ["circle", {"cx": f"{left}%", "cy": up(point.y), "r": 4}, ["title", {}, describe(point)]]

    drawing = [
        *(line("rule", 0, tick, x_ticks[-1], tick) for tick in y_ticks),
        *(_label(f"{tick:g}", 0, up(tick) + 4, dx=-8) for tick in y_ticks),
        *(_label(f"{tick:g}", across(tick), bottom + 17) for tick in x_ticks),
        _label(x, 50, height - 3),
        *(["g", {"class": f"series-{index}"}, *marks(each)] for index, each in enumerate(series.values())),
    ]
    if target:
        drawing += [line("target", 0, target, x_ticks[-1], target), _label("target", 0, up(target) - 4, dx=4)]
    legend = [["span", {"class": f"series-{index}"}, name] for index, name in enumerate(series) if len(series) > 1]
    caption = ["figcaption", {"class": "row spread"}, ["small", {}, y], ["div", {"class": "row legend"}, *legend]]
    spoken = f"{y} against {x}. {'; '.join(map(describe, points))}"
    image = ["svg", {"height": height, "role": "img", "aria-label": spoken}, *drawing]
    return ["figure", {"class": "plot"}, caption, image]


def as_markup(element: Element | str) -> str:
    if isinstance(element, str):
        return escape(element)
    tag, attributes, *children = element
    written = "".join(f' {name}="{escape(str(value))}"' for name, value in attributes.items())
    return f"<{tag}{written}>{''.join(map(as_markup, children))}</{tag}>"


def _axis(values: Sequence[float], start: float, end: float) -> tuple[list[float], _Scale]:
    """Round values that span the given ones, and where a value lies between the axis's two ends."""
    least, most = min(values), max(values)
    rough = (most - least or abs(most) or 1) / 5
    power = 10.0 ** math.floor(math.log10(rough))
    step = next((factor * power for factor in (1, 2, 5) if factor * power >= rough), 10 * power)
    first = math.floor(least / step)
    ticks = [number * step for number in range(first, max(math.ceil(most / step), first + 1) + 1)]
    return ticks, lambda value: round(start + (value - ticks[0]) / (ticks[-1] - ticks[0]) * (end - start), 2)


def _label(text: str, left: float, top: float, dx: int = 0, kind: str = "") -> Element:
    anchor = "middle" if not dx else "start" if dx > 0 else "end"
    return ["text", {"class": kind, "x": f"{left}%", "y": top, "dx": dx, "text-anchor": anchor}, text]
