"""The take's own format: plain arrays that NumPy reads without pickle."""

import struct
import zipfile
import zlib
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy

from ...content.skeleton import Skeleton
from ...content.skin import Skin
from ...files import PathLike, replacing
from ...mapped import LARGE_BYTES, pieces
from ...take import ROW_FIELDS, Take

FORMAT_VERSION = 1
_ALIGNMENT = 64
_LOCAL_HEADER = struct.Struct("<26xHH")  # of a zip member: the lengths of its name and its extra field
_ZIP64_FIELD = 20  # bytes that zipfile adds to the extra field
_PADDING_FIELD = 0xD935


def save_npz(take: Take, path: Path) -> None:
    skeleton = take.skeleton
    arrays = {
        "format_version": FORMAT_VERSION,
        **{name: getattr(take, name) for name in (*ROW_FIELDS, "origin", "geometry")},
        "rate": float(take.rate),
        "joints": skeleton.names,
        "parents": skeleton.parents,
        "role_names": np.array(list(skeleton.roles), str),
        "role_joints": np.array(list(skeleton.roles.values()), np.int64),
        "rest": skeleton.rest,
        "height": skeleton.height,
    }
    if take.skin is not None:
        arrays |= {f"skin_{field.name}": getattr(take.skin, field.name) for field in fields(Skin)}
    with replacing(path) as draft, draft.open("wb") as file, zipfile.ZipFile(file, "w") as archive:
        for name, values in arrays.items():
            if values is not None:
                _write_member(archive, f"{name}.npy", np.asarray(values), file.tell())


def _write_member(archive: zipfile.ZipFile, name: str, values: np.ndarray, offset: int) -> None:
    """Unlike `numpy.savez`, this aligns the data for mapping, and equal takes give equal bytes."""
    member = zipfile.ZipInfo(name)
    padding = -(offset + _LOCAL_HEADER.size + len(name) + 4 + _ZIP64_FIELD) % _ALIGNMENT
    member.extra = struct.pack("<HH", _PADDING_FIELD, padding) + bytes(padding)
    header = {"descr": npy.dtype_to_descr(values.dtype), "fortran_order": False, "shape": values.shape}
    with archive.open(member, "w", force_zip64=True) as stream:
        npy.write_array_header_1_0(stream, header)
        rows = np.atleast_1d(values)
        for piece in pieces(rows):
            stream.write(np.ascontiguousarray(rows[piece]).reshape(-1).view(np.uint8).data)


def load_npz(path: PathLike) -> Take:
    try:
        with zipfile.ZipFile(path) as archive:
            members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
            arrays = {member.filename[:-4]: _read_member(archive, member, path) for member in members}
        version = int(arrays["format_version"])
        if version <= FORMAT_VERSION:
            return _assemble(arrays)
    except KeyError as error:
        raise ValueError(
            f"{path} is not a take: it has no array {error}; write one with `crowd animate`"
        ) from None
    except (zipfile.BadZipFile, zlib.error, EOFError, TypeError, ValueError) as error:
        raise ValueError(f"{path} is not a take, or is damaged ({error}); write it again") from None
    raise ValueError(f"{path} is a take of format {version}, newer than {FORMAT_VERSION}; upgrade crowdgait")


def _read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo, path: PathLike) -> np.ndarray:
    with archive.open(member) as stream:
        large = member.compress_type == zipfile.ZIP_STORED and member.file_size > LARGE_BYTES
        if large and npy.read_magic(stream) == (1, 0):
            shape, fortran, dtype = npy.read_array_header_1_0(stream)
            if not dtype.hasobject and not fortran:
                with Path(path).open("rb") as file:
                    file.seek(member.header_offset)
                    skipped = sum(_LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size)))
                    return np.memmap(file, dtype, "r", file.tell() + skipped + stream.tell(), shape)
        stream.seek(0)
        return npy.read_array(stream, allow_pickle=False)


def _assemble(arrays: dict[str, Any]) -> Take:
    skeleton = Skeleton(
        names=tuple(arrays["joints"].tolist()),
        parents=arrays["parents"],
        roles=dict(zip(arrays["role_names"].tolist(), arrays["role_joints"].tolist(), strict=True)),
        rest=arrays["rest"],
        height=float(arrays["height"]),
    )
    skin = None
    if "skin_vertices" in arrays:
        skin = Skin(**{field.name: arrays[f"skin_{field.name}"] for field in fields(Skin)})
    return Take(
        **{name: arrays[name] for name in ("time", "id", "positions", "rotations", "contacts", "origin")},
        **{name: arrays[name] for name in ("recorded", "ground", "starts") if name in arrays},
        geometry=str(arrays["geometry"]) if "geometry" in arrays else None,
        rate=float(arrays["rate"]),
        skeleton=skeleton,
        skin=skin,
    )
