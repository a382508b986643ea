"""The messages of an MRD stream that a client writes and reads."""

import struct
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .errors import Error

_HEADER_ID, _CLOSE_ID, _TEXT_ID, _ACQUISITION_ID, _IMAGE_ID = 3, 4, 5, 1008, 1022
CLOSE = struct.pack("<H", _CLOSE_ID)

_GEOMETRY = [
    (name, "<f4", (3,))
    for name in ("position", "read_dir", "phase_dir", "slice_dir", "patient_table_position")
]
_COUNTERS = [
    (name, "<u2") for name in ("average", "slice", "contrast", "phase", "repetition", "set")
]
_TIME_STAMPS = [("acquisition_time_stamp", "<u4"), ("physiology_time_stamp", "<u4", (3,))]
_USER = [("user_int", "<i4", (8,)), ("user_float", "<f4", (8,))]

_ACQUISITION_HEADER: list[Any] = [
    ("version", "<u2"),
    ("flags", "<u8"),
    ("measurement_uid", "<u4"),
    ("scan_counter", "<u4"),
    *_TIME_STAMPS,
    ("number_of_samples", "<u2"),
    ("available_channels", "<u2"),
    ("active_channels", "<u2"),
    ("channel_mask", "<u8", (16,)),
    ("discard_pre", "<u2"),
    ("discard_post", "<u2"),
    ("center_sample", "<u2"),
    ("encoding_space_ref", "<u2"),
    ("trajectory_dimensions", "<u2"),
    ("sample_time_us", "<f4"),
    *_GEOMETRY,
    ("kspace_encode_step_1", "<u2"),
    ("kspace_encode_step_2", "<u2"),
    *_COUNTERS,
    ("segment", "<u2"),
    ("user", "<u2", (8,)),
    *_USER,
]
_IMAGE_HEADER: list[Any] = [
    ("version", "<u2"),
    ("data_type", "<u2"),
    ("flags", "<u8"),
    ("measurement_uid", "<u4"),
    ("matrix_size", "<u2", (3,)),
    ("field_of_view", "<f4", (3,)),
    ("channels", "<u2"),
    *_GEOMETRY,
    *_COUNTERS,
    *_TIME_STAMPS,
    ("image_type", "<u2"),
    ("image_index", "<u2"),
    ("image_series_index", "<u2"),
    *_USER,
    ("attribute_string_len", "<u4"),
]
_PIXEL_TYPES = {1: "<u2", 5: "<f4", 7: "<c8"}


@dataclass(frozen=True, eq=False)
class Image:
    """`pixels` is [channel, z, y, x], with x along the readout.

    `header` has the fields of ISMRMRD's image header by name, and `meta` is the attributes' XML.
    """

    pixels: NDArray[Any]
    header: dict[str, Any]
    meta: str


def header_message(xml: str) -> bytes:
    text = xml.encode()
    return struct.pack("<HI", _HEADER_ID, len(text)) + text


def acquisition_messages(readouts: NDArray[Any]) -> NDArray[np.void]:
    """A record for each of [readout, coil, sample], laid out as on the wire, with no counters."""
    count, coils, samples = readouts.shape
    messages = np.zeros(
        count, [("id", "<u2"), *_ACQUISITION_HEADER, ("data", "<c8", (coils, samples))]
    )
    messages["id"], messages["version"], messages["data"] = _ACQUISITION_ID, 1, readouts
    messages["number_of_samples"], messages["center_sample"] = samples, samples // 2
    messages["available_channels"] = messages["active_channels"] = coils
    messages["read_dir"], messages["phase_dir"], messages["slice_dir"] = np.eye(3)
    return messages


def _read_image(stream: bytes, offset: int) -> tuple[Image, int]:
    """Returns the image whose header is at `offset`, and the offset after it."""
    record = np.frombuffer(stream, np.dtype(_IMAGE_HEADER), 1, offset)[0]
    header = {name: record[name].tolist() for name in record.dtype.names}
    (length,) = struct.unpack_from("<Q", stream, offset + record.nbytes)
    offset += record.nbytes + 8
    meta = stream[offset : offset + length].rstrip(b"\0").decode()
    x, y, z = header["matrix_size"]
    pixels = np.frombuffer(
        stream, _PIXEL_TYPES[header["data_type"]], header["channels"] * z * y * x, offset + length
    )
    image = Image(pixels.reshape(-1, z, y, x).copy(), header, meta)
    return image, offset + length + pixels.nbytes


def read_images(stream: bytes) -> list[Image]:
    """The images of a result, as `result.mrd` holds them."""
    images: list[Image] = []
    offset = 0
    try:
        while (message := struct.unpack_from("<H", stream, offset)[0]) != _CLOSE_ID:
            if message in (_HEADER_ID, _TEXT_ID):
                offset += 6 + struct.unpack_from("<I", stream, offset + 2)[0]
            elif message == _IMAGE_ID:
                image, offset = _read_image(stream, offset + 2)
                images.append(image)
            else:
                raise ValueError(f"unexpected message {message}")
    except (KeyError, ValueError, struct.error) as cause:
        raise Error("malformed", f"the result is not a whole MRD stream: {cause}") from cause
    return images
