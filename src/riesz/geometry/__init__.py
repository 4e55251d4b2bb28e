"""Shapes, their boundaries and normals, and points on them."""

from riesz.geometry.domain import Domain, Surface
from riesz.geometry.pieces import Arc, Corner, Face, Piece, Segment, Sphere
from riesz.geometry.sequences import spread
from riesz.geometry.shapes import Ball, Box, Combination, Polygon, Shape

__all__ = [
    "Arc",
    "Ball",
    "Box",
    "Combination",
    "Corner",
    "Domain",
    "Face",
    "Piece",
    "Polygon",
    "Segment",
    "Shape",
    "Sphere",
    "Surface",
    "spread",
]
