"""SUMO's floating car data (`--fcd-output`)."""

import re
from array import array
from io import BufferedIOBase
from xml.parsers import expat

import numpy as np

from .samples import Samples

_AGAIN = "run SUMO with --fcd-output"


class _Reader:
    """Takes elements as they stream past, since these files reach gigabytes."""

    def __init__(self) -> None:
        self.names: dict[str, int] = {}
        self.rows = array("d")  # of: index in names, time, x, y, z, angle, riding
        self.time: float | None = None
        self.started = False
        self.vehicles: set[tuple[float, float]] = set()
        self.people: list[tuple[int, float, float, float, float, bool]] = []

    def comment(self, text: str) -> None:
        if re.search(r'<fcd-output\.geo value="(true|1)"', text, re.IGNORECASE) and not re.search(
            r'<fcd-output\.utm value="(true|1)"', text, re.IGNORECASE
        ):
            raise ValueError(f"x and y are longitude and latitude; {_AGAIN} and without --fcd-output.geo")

    def start(self, tag: str, values: dict[str, str]) -> None:
        if not self.started and tag != "fcd-export":
            raise ValueError(f"this is <{tag}>, not SUMO's <fcd-export>; {_AGAIN}")
        self.started = True
        if tag == "timestep":
            # --human-readable-time writes [days:]hours:minutes:seconds.
            parts = values["time"].split(":")[::-1]
            self.time = sum(
                float(part) * unit for part, unit in zip(parts, (1, 60, 3600, 86400), strict=False)
            )
        elif tag == "vehicle" and "x" in values:
            self.vehicles.add((float(values["x"]), float(values["y"])))
        elif tag == "person":
            name = self.names.setdefault(values["id"], len(self.names))
            z, angle = float(values.get("z", "nan")), float(values.get("angle", "nan"))
            self.people.append(
                (name, float(values["x"]), float(values["y"]), z, angle, bool(values.get("vehicle")))
            )

    def end(self, tag: str) -> None:
        if tag == "timestep" and self.time is not None:
            # By default nothing marks a passenger but being exactly where a vehicle is.
            for name, x, y, z, angle, riding in self.people:
                self.rows.extend((name, self.time, x, y, z, angle, riding or (x, y) in self.vehicles))
            self.people.clear()
            self.vehicles.clear()


def read_sumo(stream: BufferedIOBase, source: str) -> Samples:
    reader, parser = _Reader(), expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler = reader.start, reader.end
    parser.CommentHandler = reader.comment
    try:
        parser.ParseFile(stream)
    except expat.ExpatError as error:
        raise ValueError(f"{source} is not whole XML ({error}); let SUMO finish, or copy it again") from None
    except KeyError as error:
        place = f"{source}, line {parser.CurrentLineNumber}"
        raise ValueError(
            f"{place}: the attribute {error} is missing; add it to --fcd-output.attributes"
        ) from None
    except (ValueError, LookupError) as error:
        raise ValueError(f"{source}, line {parser.CurrentLineNumber}: {error}") from None
    if not reader.rows:
        raise ValueError(
            f"{source} has no <person>; add pedestrians to the scenario, as vehicles are not read"
        )
    name, times, x, y, z, angle, riding = np.frombuffer(reader.rows).reshape(-1, 7).T
    return Samples(
        source=source,
        kind="SUMO FCD",
        ids=np.array(list(reader.names))[name.astype(int)],
        times=times,
        x=x,
        y=y,
        z=None if np.isnan(z).all() else z,
        z_is_floor=True,
        facing=np.radians((270 - angle) % 360 - 180),  # from degrees clockwise from +y
        riding=riding > 0,
        unit="m",
    )
