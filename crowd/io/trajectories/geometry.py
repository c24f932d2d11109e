"""The walkable area, from WKT or a Vadere scenario."""

import json
import os
import re
from pathlib import Path
from typing import Any

import shapely

from .text import read_text

_SRID = re.compile(r"SRID=(\d+);\s*", re.IGNORECASE)
_WKT = re.compile(
    rf"\s*({_SRID.pattern})?[a-z]*(POLYGON|COLLECTION|POINT|LINESTRING|LINEARRING)[\sZM]*(\(|EMPTY\s*$)"
    r"(?!.*\.[a-z]+$)",  # polygon (2).wkt is a file
    re.IGNORECASE,
)
_DEGREES = "4326"  # the SRID of longitude and latitude


def check_stored(geometry: str, source: str) -> None:
    """Refuse a file's own area if it is not WKT. One that crosses itself is mended where it is used."""
    try:
        shapely.from_wkt(geometry)
    except (shapely.errors.ShapelyError, TypeError, ValueError) as error:
        raise ValueError(
            f"{source}: its walkable area is not WKT ({error}); write the file again, or give the area "
            "with geometry= (--geometry)"
        ) from None


def _text_of(given: object) -> tuple[str, str]:
    """The text, and its name in messages."""
    if isinstance(given, shapely.Geometry):
        return given.wkt, "geometry"
    if isinstance(given, str) and _WKT.match(given):
        return given.strip(), "geometry"
    if not isinstance(given, str | os.PathLike):
        raise ValueError(f"geometry is a {type(given).__name__}; give WKT, a shapely polygon or a file")
    if not os.access(given, os.F_OK):
        raise FileNotFoundError(
            f"geometry is {os.fspath(given)[:200]!r}, and there is no such file; give a WKT file, a Vadere "
            "scenario, or WKT such as POLYGON ((0 0, 9 0, 9 5, 0 0))"
        )
    return read_text(Path(given).read_bytes(), str(given)).strip(), str(given)


def read_geometry(given: object) -> str:
    """The WKT of one or more polygons, whose holes are the obstacles."""
    text, source = _text_of(given)
    if system := _SRID.match(text):
        if system[1] == _DEGREES:
            raise ValueError(f"{source} is in longitude and latitude (SRID={_DEGREES}); project it to metres")
        text = text[system.end() :]
    try:
        area = _vadere(json.loads(text)) if text.startswith("{") else shapely.from_wkt(text)
    except (shapely.errors.ShapelyError, KeyError, TypeError, ValueError) as error:
        raise ValueError(
            f"{source} is neither WKT nor a Vadere scenario ({error}); give a POLYGON in metres"
        ) from None
    parts = shapely.get_parts(shapely.get_parts(area))
    if area.is_empty or any(part.geom_type != "Polygon" for part in parts):
        raise ValueError(
            f"{source} holds {area.wkt[:40]}; give the walkable area as a POLYGON or MULTIPOLYGON"
        )
    for part in parts:
        if not part.is_valid:
            raise ValueError(f"{source} is not a valid area: {shapely.is_valid_reason(part)}; mend it there")
    return (parts[0] if len(parts) == 1 else shapely.union_all(parts)).wkt


def _vadere(document: dict[str, Any]) -> Any:
    topography = document["scenario"]["topography"]
    attributes = topography["attributes"]
    area = _shape({**attributes["bounds"], "type": "RECTANGLE"})
    if attributes.get("bounded"):
        area = area.buffer(-attributes["boundingBoxWidth"], join_style="mitre")
    return area.difference(
        shapely.union_all([_shape(obstacle["shape"]) for obstacle in topography["obstacles"]])
    )


def _shape(shape: dict[str, Any]) -> Any:
    if shape["type"] == "RECTANGLE":
        return shapely.box(shape["x"], shape["y"], shape["x"] + shape["width"], shape["y"] + shape["height"])
    if shape["type"] == "CIRCLE":
        return shapely.Point(shape["center"]["x"], shape["center"]["y"]).buffer(shape["radius"])
    return shapely.Polygon([(point["x"], point["y"]) for point in shape["points"]]).buffer(0)
