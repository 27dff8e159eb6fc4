"""Draws line charts and bars as SVG."""
import math
from collections.abc import Mapping, Sequence
from html import escape

# Told apart also by readers who are colour-blind.
COLOURS: list[str] = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#000000", "#f0e442", "#999999"]
WIDTH: int = 800
LEFT: int = 96
RIGHT: int = 600
TOP: int = 48
Point = tuple[float, float]


def text(x: float, y: float, words: str, anchor: str = "start", extra: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" {extra}>{escape(words)}</text>'


def line(start: Point, end: Point) -> str:
    return f'<path d="M{start[0]:.1f} {start[1]:.1f}L{end[0]:.1f} {end[1]:.1f}" stroke="#ddd"/>'


def document(title: str, height: int, shapes: Sequence[str], legend: Sequence[str]) -> str:
    keys = [
        f'<rect x="{RIGHT + 20}" y="{TOP + 20 * row}" width="12" height="12" fill="{COLOURS[row]}"/>'
        + text(RIGHT + 38, TOP + 20 * row + 11, name)
        for row, name in enumerate(legend)
    ]
    return "\n".join([
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="13">',
        f'<title>{escape(title)}</title><rect width="100%" height="100%" fill="white"/>',
        text(LEFT, 26, title, extra='font-size="16" font-weight="bold"'),
        *shapes,
        *keys,
        "</svg>\n",
    ])


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 1 else f"{seconds * 1000:.3g} ms"


def log_lines(title: str, x_label: str, series: Mapping[str, Sequence[Point]]) -> str:
    """Seconds against an amount, both on logarithmic axes."""
    bottom = 380
    points = [point for each in series.values() for point in each]
    x_low, x_high = (math.log10(end(x for x, _ in points)) for end in (min, max))
    y_low = math.floor(math.log10(min(y for _, y in points)))
    y_high = math.ceil(math.log10(max(y for _, y in points)))

    def place(x: float, y: float) -> Point:
        across, up = (math.log10(x) - x_low) / (x_high - x_low), (math.log10(y) - y_low) / (y_high - y_low)
        return LEFT + across * (RIGHT - LEFT), bottom - up * (bottom - TOP)

    shapes = [text((LEFT + RIGHT) / 2, bottom + 42, x_label, "middle")]
    for power in range(y_low, y_high + 1):
        _, y = place(10**x_low, 10**power)
        shapes += [line((LEFT, y), (RIGHT, y)), text(LEFT - 8, y + 4, duration(10**power), "end")]
    for power in range(math.ceil(x_low), math.floor(x_high) + 1):
        x, _ = place(10**power, 10**y_low)
        shapes += [line((x, TOP), (x, bottom)), text(x, bottom + 20, f"{10**power:,}", "middle")]
    for colour, each in zip(COLOURS, series.values()):
        path = " ".join("{:.1f},{:.1f}".format(*place(*point)) for point in each)
        shapes.append(f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="2.5"/>')
    return document(title, bottom + 56, shapes, list(series))


def shares(title: str, bars: Mapping[str, Mapping[str, float]]) -> str:
    """One bar for each entry, divided by its phases' shares, with the total in seconds under its name."""
    phases = list(dict.fromkeys(phase for bar in bars.values() for phase in bar))
    shapes: list[str] = []
    for row, (name, bar) in enumerate(bars.items()):
        x, y, total = float(LEFT), TOP + 52 * row, sum(bar.values())
        shapes += [text(LEFT - 8, y + 15, name, "end"), text(LEFT - 8, y + 31, duration(total), "end", 'fill="#555"')]
        for phase, seconds in bar.items():
            width = seconds / total * (RIGHT - LEFT)
            colour = COLOURS[phases.index(phase)]
            shapes.append(f'<rect x="{x:.1f}" y="{y}" width="{width:.1f}" height="36" fill="{colour}"/>')
            if width > 56:
                shapes.append(text(x + width / 2, y + 23, duration(seconds), "middle", 'fill="white"'))
            x += width
    return document(title, TOP + max(52 * len(bars), 20 * len(phases)) + 12, shapes, phases)


def bars(title: str, groups: Mapping[str, Mapping[str, float]]) -> str:
    """Groups of bars that show seconds, each group on a scale of its own."""
    shapes: list[str] = []
    y = TOP
    for name, group in groups.items():
        shapes.append(text(LEFT - 8, y + 13, name, "end"))
        for colour, seconds in zip(COLOURS, group.values()):
            width = seconds / max(group.values()) * (RIGHT - LEFT - 56)
            shapes.append(f'<rect x="{LEFT}" y="{y}" width="{width:.1f}" height="17" fill="{colour}"/>')
            shapes.append(text(LEFT + width + 6, y + 13, duration(seconds)))
            y += 20
        y += 16
    return document(title, y, shapes, list(dict.fromkeys(label for group in groups.values() for label in group)))
