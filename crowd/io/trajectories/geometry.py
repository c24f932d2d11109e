"""The walkable area, from WKT or a Vadere scenario."""

import json
import re
from pathlib import Path
from typing import Any

import shapely

from ...files import PathLike
from .text import decode


def read_geometry(given: PathLike) -> str:
    """The WKT of one or more polygons, whose holes are the obstacles."""
    inline = isinstance(given, str) and re.match(r"\s*[A-Za-z ]+\(\s*[-+(\d].*\)\s*$", given, re.DOTALL)
    source = "geometry" if inline else str(given)
    text = (str(given) if inline else decode(Path(given).read_bytes(), source)).strip()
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
