"""Tables that are already in memory: DataFrames, and dicts of columns."""

from typing import Any

import numpy as np

from ...tracks import Tracks
from .columns import Column, find_columns, to_samples, unread
from .samples import check_options, to_tracks
from .vadere import from_footsteps

_SOURCE = "the table"


def read_dataframe(table: Any, *, unit: str | None, fps: float | None, columns: str | None) -> Tracks:
    check_options(unit, fps)
    if not (hasattr(table, "columns") or hasattr(table, "keys")):
        raise ValueError(f"expected a DataFrame or a dict of columns, not a {type(table).__name__}")
    # Mesa's collectors keep the step and the id in the index.
    if hasattr(table, "reset_index") and any(
        name and name not in table.columns for name in table.index.names
    ):
        table = table.reset_index()
    labels = list(table.columns if hasattr(table, "columns") else table)
    names = [str(label) for label in labels]
    found = find_columns(_SOURCE, names, columns, len(labels))
    values = {}
    for role, column in found.items():
        label = labels[column.place]
        series = table[label]
        if getattr(getattr(series, "dtype", None), "tz", None) is not None:
            series = series.dt.tz_convert(None)
        array = np.asarray(series)
        if role == "time" and array.dtype.kind in "mM":
            since = array - np.datetime64(0, "s") if array.dtype.kind == "M" else array
            array, found[role] = since / np.timedelta64(1, "s"), Column(column.place)
        if role == "id":
            if array.dtype.kind == "O" and not all(
                isinstance(name, str | int | np.integer) for name in array
            ):
                raise ValueError(
                    f"column {label!r} has missing or fractional ids; give whole numbers or strings"
                )
            values[role] = np.array(array.tolist()) if array.dtype.kind == "O" else array
            continue
        try:
            values[role] = array.astype(np.float64)
        except (TypeError, ValueError) as error:
            raise ValueError(f"column {label!r} must hold numbers: {error}") from None
    shapes = {role: array.shape for role, array in values.items()}
    if len(set(shapes.values())) > 1 or values["id"].ndim != 1:
        raise ValueError(f"the columns have the shapes {shapes}; give each one value per sample")
    if "end_time" in found:
        return to_tracks(from_footsteps(_SOURCE, values), unit, fps)
    doubts = unread(names, found) if columns is None else ()
    return to_tracks(to_samples(_SOURCE, "a table", found, values, doubts=doubts), unit, fps)
