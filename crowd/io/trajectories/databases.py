"""JuPedSim's SQLite files, and the HDF5 files of JuPedSim and the Jülich archive."""

import re
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from .columns import find_columns, length_unit, to_samples
from .samples import Samples, direction

_CHANGES = "the geometry changes during the run, and only the first is kept"


def _rate(stated: Any) -> float | None:
    try:
        fps = float(np.asarray(stated).item())
    except (TypeError, ValueError):
        return None
    return fps if 0 < fps < np.inf else None


def read_sqlite(path: Path) -> Samples:
    try:
        with closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as database:

            def columns(table: str) -> set[str]:
                return {row[1] for row in database.execute(f"PRAGMA table_info({table})")}

            facing = "ori_x, ori_y" if "ori_x" in columns("trajectory_data") else "0, 0"
            query = f"SELECT id, frame, pos_x, pos_y, {facing} FROM trajectory_data"
            rows = np.fromiter(database.execute(query), "i8,f8,f8,f8,f8,f8")
            metadata = dict(database.execute("SELECT key, value FROM metadata"))
            query = "SELECT wkt FROM geometry ORDER BY rowid"
            areas = [wkt for (wkt,) in database.execute(query)] if columns("geometry") else []
    except (sqlite3.Error, TypeError, ValueError) as error:
        raise ValueError(
            f"{path} is not a whole JuPedSim trajectory ({error}); write it with SqliteTrajectoryWriter, "
            "and close the writer"
        ) from None
    return Samples(
        source=str(path),
        kind="JuPedSim SQLite",
        ids=rows["f0"],
        frames=rows["f1"],
        x=rows["f2"],
        y=rows["f3"],
        facing=direction(rows["f4"], rows["f5"]),
        unit="m",
        fps=_rate(metadata.get("fps")),
        geometry=areas[0] if areas else None,
        notes=(_CHANGES,) * (len(areas) > 1),
    )


def _text(value: Any) -> str:
    if isinstance(value, np.ndarray) and value.size == 1:
        value = value.item()
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def read_hdf5(path: Path) -> Samples:
    try:
        import h5py
    except ImportError:
        raise ImportError(f"reading {path} needs the package h5py: pip install h5py") from None
    try:
        with h5py.File(path, "r") as file:
            dataset = file.get("trajectory")
            if not isinstance(dataset, h5py.Dataset) or not dataset.dtype.names:
                raise ValueError(
                    f"{path} has no table /trajectory, only {', '.join(file) or 'nothing'}; "
                    "give a file of JuPedSim or of the Jülich archive"
                )
            rows, attributes, changes = (
                dataset[...],
                {**file.attrs, **dataset.attrs},
                "frame_geometry" in file,
            )
    except OSError as error:
        raise ValueError(
            f"{path} is damaged or still being written ({error}); close its writer, or copy it again"
        ) from None
    names = rows.dtype.names
    columns = find_columns(str(path), names, None, len(names))
    values = {
        role: rows[names[column.place]].astype(float) for role, column in columns.items() if role != "id"
    }
    ids = rows[names[columns["id"].place]]
    values["id"] = np.array([_text(name) for name in ids]) if ids.dtype.kind in "SO" else ids
    # Both producers specify metres. The archive says so again in each column's description.
    stated = re.search(r"\[(\w+)\]", _text(attributes.get("x", "")))
    unit = length_unit(stated[1]) if stated else "m"
    kind = "JuPedSim HDF5" if _text(attributes.get("producer")) == "JuPedSim" else "Jülich HDF5"
    samples = to_samples(str(path), kind, columns, values, unit=unit, fps=_rate(attributes.get("fps")))
    area = _text(attributes.get("wkt_geometry", "")) or None
    return replace(samples, geometry=area, notes=(_CHANGES,) * changes)
