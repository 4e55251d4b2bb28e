"""The smooth pieces that boundaries are made of."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np


@dataclass(frozen=True, eq=False)
class Face:
    """The side of a box where coordinate `axis` is lowest (`side` -1) or highest (+1). `low` and `high` agree there."""

    low: np.ndarray
    high: np.ndarray
    axis: int
    side: int

    @property
    def measure(self) -> float:
        return float(np.delete(self.high - self.low, self.axis).prod())

    def at(self, unit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Points and normals for parameters in the unit cube, of shape (n, dimension - 1). The map keeps areas."""
        points = self.low + np.insert(unit, self.axis, 0, axis=1) * (self.high - self.low)
        normals = np.zeros_like(points)
        normals[:, self.axis] = self.side
        return points, normals


@dataclass(frozen=True, eq=False)
class Segment:
    """A straight edge in the plane. Its normal points to the right of its direction."""

    start: np.ndarray
    end: np.ndarray

    @property
    def measure(self) -> float:
        return float(np.linalg.norm(self.end - self.start))

    def at(self, unit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        along = self.end - self.start
        return self.start + unit * along, np.tile([along[1], -along[0]], (len(unit), 1)) / self.measure

    def part(self, begin: float, finish: float) -> "Segment":
        return Segment(*self.at(np.array([[begin], [finish]]))[0])

    def parameter(self, points: np.ndarray) -> np.ndarray:
        return (points - self.start) @ (self.end - self.start) / self.measure**2


@dataclass(frozen=True, eq=False)
class Arc:
    """Part of a circle, from the angle `start` through `sweep`. Its normal points to the right of its direction."""

    centre: np.ndarray
    radius: float
    start: float = 0.0
    sweep: float = 2 * np.pi

    @property
    def measure(self) -> float:
        return self.radius * abs(self.sweep)

    def at(self, unit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        angle = self.start + self.sweep * unit
        outward = np.hstack([np.cos(angle), np.sin(angle)])
        return self.centre + self.radius * outward, np.sign(self.sweep) * outward

    def part(self, begin: float, finish: float) -> "Arc":
        return Arc(self.centre, self.radius, self.start + begin * self.sweep, (finish - begin) * self.sweep)

    def parameter(self, points: np.ndarray) -> np.ndarray:
        angle = np.arctan2(*(points - self.centre).T[::-1])
        return (np.sign(self.sweep) * (angle - self.start)) % (2 * np.pi) / abs(self.sweep)


@dataclass(frozen=True, eq=False)
class Sphere:
    """The surface of a ball in three dimensions."""

    centre: np.ndarray
    radius: float

    @property
    def measure(self) -> float:
        return 4 * np.pi * self.radius**2

    def at(self, unit: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        height, angle = 2 * unit[:, 0] - 1, 2 * np.pi * unit[:, 1]
        ring = np.sqrt(1 - height**2)
        outward = np.column_stack([ring * np.cos(angle), ring * np.sin(angle), height])
        return self.centre + self.radius * outward, outward


Edge = Segment | Arc
Piece = Face | Segment | Arc | Sphere


class Corner(NamedTuple):
    """The domain fills the directions from `start` anticlockwise through `angle`."""

    point: np.ndarray
    start: float
    angle: float


def _cross(a: np.ndarray, b: np.ndarray) -> float:
    return float(a[0] * b[1] - a[1] * b[0])


def meeting_points(first: Edge, second: Edge) -> np.ndarray:
    """Where the whole lines or circles of two edges meet, of shape (n, 2)."""
    if isinstance(first, Arc) and isinstance(second, Segment):
        first, second = second, first
    if isinstance(first, Segment):
        foot, along = first.start, (first.end - first.start) / first.measure
    else:
        assert isinstance(second, Arc)
        gap = second.centre - first.centre
        if not gap.any():
            return np.empty((0, 2))
        # Two circles meet on their radical line.
        foot = first.centre + gap * (0.5 + (first.radius**2 - second.radius**2) / (2 * gap @ gap))
        along = np.array([-gap[1], gap[0]]) / np.linalg.norm(gap)
    if isinstance(second, Segment):
        other = (second.end - second.start) / second.measure
        if abs(_cross(along, other)) < 1e-12:
            return np.array([second.start, second.end])  # parallel edges may overlap up to these
        return (foot + along * _cross(second.start - foot, other) / _cross(along, other))[None]
    nearest = foot + along * ((second.centre - foot) @ along)
    reach = second.radius**2 - np.sum((nearest - second.centre) ** 2)
    if abs(reach) < 1e-13 * second.radius**2:
        return nearest[None]
    return nearest + np.sqrt(reach) * np.array([along, -along]) if reach > 0 else np.empty((0, 2))
