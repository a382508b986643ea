"""Simulated scans for the system tests: an asymmetric phantom under coils and noise.

    scan = scans.make(slices=3, acceleration=2)
    body = scan.stream()                # or scan.hdf5()
    assert scans.error(images[0], scan.truth[0]) < 0.1

A Scan is plain data, so a test can change its `header` and `readouts` before writing it.
Run as a program, this writes a scan to a file: `scans.py OUT.mrd size=256,256,192 coils=32`.
"""

import ast
import io
import itertools
import struct
import sys
import xml.etree.ElementTree as ET
from dataclasses import dataclass

import h5py
import numpy as np
from scipy import fft

IMAGE_COUNTERS = ("slice", "contrast", "phase", "repetition", "set")
STEP_1, STEP_2 = "kspace_encode_step_1", "kspace_encode_step_2"
COUNTERS = (STEP_1, STEP_2, "average", *IMAGE_COUNTERS, "segment")
VECTORS = ("position", "read_dir", "phase_dir", "slice_dir", "patient_table_position")
GEOMETRY = [(name, "<f4", 3) for name in VECTORS]
USER = [("user_int", "<i4", 8), ("user_float", "<f4", 8)]
STAMPS = [("acquisition_time_stamp", "<u4"), ("physiology_time_stamp", "<u4", 3)]


def _shorts(names):
    return [(name, "<u2") for name in names.split()]


ACQUISITION_HEADER = np.dtype(
    [("version", "<u2"), ("flags", "<u8"), ("measurement_uid", "<u4"), ("scan_counter", "<u4")]
    + STAMPS
    + _shorts("number_of_samples available_channels active_channels")
    + [("channel_mask", "<u8", 16)]
    + _shorts("discard_pre discard_post center_sample encoding_space_ref trajectory_dimensions")
    + [("sample_time_us", "<f4")]
    + GEOMETRY
    + [("idx", _shorts(" ".join(COUNTERS)) + [("user", "<u2", 8)])]
    + USER
)
IMAGE_HEADER = np.dtype(
    _shorts("version data_type")
    + [("flags", "<u8"), ("measurement_uid", "<u4"), ("matrix_size", "<u2", 3)]
    + [("field_of_view", "<f4", 3), ("channels", "<u2")]
    + GEOMETRY
    + _shorts("average " + " ".join(IMAGE_COUNTERS))
    + STAMPS
    + _shorts("image_type image_index image_series_index")
    + USER
    + [("attribute_string_len", "<u4")]
)
PIXEL_TYPES = dict(enumerate(("<u2", "<i2", "<u4", "<i4", "<f4", "<f8", "<c8", "<c16"), 1))

LAST_IN_SLICE, NOISE, REFERENCE, REFERENCE_AND_IMAGE, REVERSED = 8, 19, 20, 21, 22
CLOSE = struct.pack("<H", 4)
DWELL_US = 5.0
NOISE_BANDWIDTH = 0.793
PATIENT = "Phantom^Asymmetric"


def flag(number):
    return 1 << (number - 1)


def centred(transform, values, axes):
    shifted = fft.ifftshift(values, axes)
    return fft.fftshift(transform(shifted, axes=axes, norm="ortho"), axes)


def resized(values, shape):
    """Crops or zero-pads the last axes about index size // 2."""
    result = np.zeros(values.shape[: -len(shape)] + tuple(shape), values.dtype)
    common = np.minimum(values.shape[-len(shape) :], shape)

    def middle(array):
        starts = np.array(array.shape[-len(shape) :]) // 2 - common // 2
        return (..., *(slice(start, start + n) for start, n in zip(starts, common)))

    result[middle(result)] = values[middle(values)]
    return result


def error(image, truth, fit_scale=False):
    """The relative L2 distance; with `fit_scale`, after the best scaling of the image."""
    assert np.size(image) == np.size(truth), f"{np.shape(image)} against {np.shape(truth)}"
    image, truth = (np.squeeze(a).astype(np.float64) for a in (image, truth))
    if fit_scale:
        image = image * np.vdot(image, truth) / np.vdot(image, image)
    return np.linalg.norm(image - truth) / np.linalg.norm(truth)


class Readout:
    """One acquisition. `readout["slice"]` reads or sets a counter or another header field."""

    def __init__(self, data, head=None, **fields):
        self.head = np.zeros((), ACQUISITION_HEADER) if head is None else head.copy()
        self.trajectory = np.zeros(0, "<f4")
        self.set_data(data)
        for name, value in fields.items():
            self[name] = value

    def set_data(self, data):
        """Takes [channel, sample], and sets the header's counts to match."""
        self.data = np.array(data, "<c8", order="C")
        self["available_channels"] = self["active_channels"] = self.data.shape[0]
        self["number_of_samples"] = self.data.shape[1]

    def copy(self, data=None, **fields):
        return Readout(self.data if data is None else data, self.head, **fields)

    def _holder(self, name):
        return self.head if name in ACQUISITION_HEADER.fields else self.head["idx"]

    def __getitem__(self, name):
        value = self._holder(name)[name]
        return value if value.ndim else value.item()

    def __setitem__(self, name, value):
        self._holder(name)[name] = value

    def message(self):
        parts = (self.head, self.trajectory, self.data)
        return struct.pack("<H", 1008) + b"".join(part.tobytes() for part in parts)


def to_xml(name, value):
    """A dict holds elements, a list repeats one, and None leaves one out."""
    if value is None:
        return ""
    if isinstance(value, list):
        return "".join(to_xml(name, item) for item in value)
    element = ET.Element(name)
    if not isinstance(value, dict):
        element.text = str(value)
        return ET.tostring(element, "unicode") + "\n"
    return f"<{name}>\n{''.join(to_xml(*item) for item in value.items())}</{name}>\n"


def text_message(identifier, text):
    body = text.encode() if isinstance(text, str) else text
    return struct.pack("<HI", identifier, len(body)) + body


@dataclass
class Scan:
    header: dict  # see to_xml
    readouts: list
    # Noise-free magnitudes [image, z, y, x], in the order of the results. Whitening changes the
    # scale, so with a noise scan compare by error(..., fit_scale=True).
    truth: np.ndarray
    counters: list  # of each image, as a dict

    @property
    def encoding(self):
        return self.header["encoding"][0]

    @property
    def limits(self):
        return self.encoding["encodingLimits"]

    def change(self, function):
        """Replaces each readout's samples by a function of them. Returns the scan."""
        for readout in self.readouts:
            readout.set_data(function(readout.data))
        return self

    def keep_lines(self, first, last, renumber=False):
        """Keeps a range of step 1, as partial Fourier does, and says so in the limits."""
        kept = range(first, last + 1)
        self.readouts = [r for r in self.readouts if r[STEP_1] in kept or r["flags"] & flag(NOISE)]
        self.limits["kspace_encoding_step_1"].update(minimum=first, maximum=last)
        return self.offset(STEP_1, -first) if renumber else self

    def keep_samples(self, first):
        """Drops the start of every readout, as an asymmetric echo does."""
        for readout in self.readouts:
            readout["center_sample"] -= first
        return self.change(lambda data: data[:, first:])

    def offset(self, counter, amount):
        """Adds to a counter in the readouts and in the header's limits."""
        for readout in self.readouts:
            readout[counter] = (readout[counter] + amount) % 65536
        limit = self.limits[counter.replace("encode", "encoding")]
        limit.update({name: value + amount for name, value in limit.items()})
        return self

    def xml(self):
        root = to_xml("ismrmrdHeader", self.header)
        root = root.replace(">", ' xmlns="http://www.ismrm.org/ISMRMRD">', 1)
        return ('<?xml version="1.0" encoding="UTF-8"?>\n' + root).encode()

    def messages(self, xml=None):
        """The header, each acquisition, and close."""
        yield text_message(3, self.xml() if xml is None else xml)
        yield from (readout.message() for readout in self.readouts)
        yield CLOSE

    def stream(self, xml=None):
        return b"".join(self.messages(xml))

    def hdf5(self, group="dataset", xml=None):
        floats = h5py.vlen_dtype("f4")
        table = np.zeros(
            len(self.readouts), [("head", ACQUISITION_HEADER), ("traj", floats), ("data", floats)]
        )
        for i, readout in enumerate(self.readouts):
            table["head"][i] = readout.head
            table["traj"][i] = readout.trajectory.ravel()
            table["data"][i] = readout.data.view("f4").ravel()
        buffer = io.BytesIO()
        with h5py.File(buffer, "w") as file:
            text = [self.xml() if xml is None else xml]
            file.create_dataset(f"{group}/xml", data=text, dtype=h5py.string_dtype("ascii"))
            file.create_dataset(f"{group}/data", data=table, maxshape=(None,))
        return buffer.getvalue()


@dataclass
class Image:
    head: np.ndarray
    meta: dict  # lists of strings, by name
    data: np.ndarray  # [channel, z, y, x]


def read_image(read):
    """An image message after its id. `read(count)` gives the next bytes."""
    head = np.frombuffer(read(IMAGE_HEADER.itemsize), IMAGE_HEADER)[0]
    xml = read(struct.unpack("<Q", read(8))[0]).rstrip(b"\0")
    entries = ET.fromstring(xml) if xml else ()
    meta = {e.findtext("name"): [v.text for v in e.findall("value")] for e in entries}
    shape = (int(head["channels"]), *(int(n) for n in head["matrix_size"][::-1]))
    pixel = np.dtype(PIXEL_TYPES[head["data_type"]])
    data = np.frombuffer(read(int(np.prod(shape)) * pixel.itemsize), pixel)
    return Image(head, meta, data.reshape(shape))


def read_images(stream):
    """The images in the bytes of an MRD stream, such as result.mrd."""
    read, images = io.BytesIO(stream).read, []
    while (identifier := read(2)) not in (b"", CLOSE):
        if identifier == struct.pack("<H", 1022):
            images.append(read_image(read))
        else:
            read(struct.unpack("<I", read(4))[0])
    return images


@dataclass
class Result:
    """A job that is done."""

    daemon: object
    job: dict

    def get(self, path):
        return self.daemon.get(f"/v1/jobs/{self.job['id']}/{path}")

    def images(self, view="magnitude"):
        return read_images(self.get(f"result.mrd?view={view}"))

    def view(self, view):
        """[image, channel, z, y, x]"""
        return np.array([image.data for image in self.images(view)])

    @property
    def pixels(self):
        """[image, z, y, x], as the truth is."""
        return self.view("magnitude")[:, 0]


def run(daemon, scan, **options):
    """Reconstructs a Scan, or the bytes of a file."""
    return Result(daemon, daemon.run(scan.stream() if isinstance(scan, Scan) else scan, **options))


def grid_of(size, encoded=None):
    """Coordinates (z, y, x) on the encoded matrix, from -1 to 1 across `size`."""
    axes = [(np.arange(n) - n // 2) / (s / 2) for n, s in zip(encoded or size, size)][::-1]
    return np.meshgrid(*(axis.astype("f4") for axis in axes), indexing="ij", sparse=True)


def phantom(grid, size, number=0):
    """Soft ellipsoids that no flip or transposition preserves. `number` moves one of them."""
    z, y, x = grid
    sharpness = min(n for n in size if n > 1) / 2
    turn = 2.4 * number
    parts = (
        (0.6, (0, 0, 0), (0.85, 0.75, 0.9)),
        (0.9, (0.45, 0.25, 0.15), (0.16, 0.16, 0.45)),
        (-0.45, (-0.35, -0.1, -0.1), (0.14, 0.4, 0.6)),
        (0.5, (0.3 * np.sin(turn), -0.35 * np.cos(turn), 0), (0.2, 0.14, 0.6)),
    )
    image = 0
    for level, (cx, cy, cz), (rx, ry, rz) in parts:
        radius = np.sqrt(((x - cx) / rx) ** 2 + ((y - cy) / ry) ** 2 + ((z - cz) / rz) ** 2)
        image = image + level * (1 + np.tanh((1 - radius) * ry * sharpness * 1.5)) / 2
    return image * np.exp(0.5j * x - 0.3j * y * y)


def sensitivity(grid, coil, coils):
    """Of a loop beside the object. The loops circle it and climb along z."""
    z, y, x = grid
    angle = 2 * np.pi * (coil + 0.3) / coils
    offset = x + 1j * y - complex(1.3 * np.exp(1j * angle))
    height = z - float(0.9 * np.cos(2.4 * coil)) if z.size > 1 else z
    return offset * np.exp(0.7j * height) / (0.4 + abs(offset) ** 2 + height**2) ** 1.25


def regular_mask(shape, acceleration, centre=0, shift=0, offset=0):
    """[step 2, step 1]: a lattice through the centre, sheared by `shift`, and a central block."""
    z, y = np.meshgrid(*(np.arange(n) - n // 2 for n in shape), indexing="ij")
    ry, rz = acceleration if np.ndim(acceleration) else (acceleration, 1)
    lattice = ((y - offset) % ry == 0) & ((z - shift * (y // ry)) % rz == 0)
    return lattice | (resized(np.ones((centre, centre), bool), shape) if centre else False)


def _header(size, encoded, voxel_mm, coils, counts):
    def space(matrix):
        extent = [float(n * mm) for n, mm in zip(matrix, voxel_mm)]
        return {"matrixSize": dict(zip("xyz", matrix)), "fieldOfView_mm": dict(zip("xyz", extent))}

    def limit(count):
        return {"minimum": 0, "maximum": count - 1, "center": count // 2}

    counts = {"kspace_encoding_step_1": encoded[1], "kspace_encoding_step_2": encoded[2], **counts}
    return {
        "subjectInformation": {"patientName": PATIENT, "patientID": "PID-0042"},
        "measurementInformation": {
            "measurementID": "45407_1_2_100",
            "patientPosition": "HFS",
            "protocolName": "simulated",
        },
        "acquisitionSystemInformation": {
            "receiverChannels": coils,
            "coilLabel": [{"coilNumber": c, "coilName": f"Loop{c}"} for c in range(coils)],
        },
        "experimentalConditions": {"H1resonanceFrequency_Hz": 123200000},
        "encoding": [
            {
                "encodedSpace": space(encoded),
                "reconSpace": space(size),
                "encodingLimits": {name: limit(count) for name, count in counts.items()},
                "trajectory": "cartesian",
            }
        ],
    }


def white(random, shape):
    """Complex noise of unit variance."""
    return random.standard_normal((*shape, 2), "f4").view("c8")[..., 0] * np.float32(0.5**0.5)


def make(
    size=(48, 40, 1),
    coils=6,
    *,
    acceleration=1,
    centre=12,
    reference="embedded",
    shift=0,
    mask=None,
    oversampling=(1, 1, 1),
    noise=0.002,
    noise_lines=0,
    slices=1,
    contrasts=1,
    phases=1,
    repetitions=1,
    sets=1,
    averages=1,
    voxel_mm=(2.0, 2.0, 4.0),
    directions=np.eye(3),
    positions=None,
    seed=0,
):
    """A scan whose images are `size` (x, y) or (x, y, z).

    acceleration   R along step 1, or (R1, R2); `shift` shears that lattice as CAIPIRINHA does
    centre         reference lines along each step
    reference      "embedded", "separate" (in another contrast), "interleaved" or "none"
    mask           booleans [step 2, step 1], in place of all those
    oversampling   encoded over recon field of view, along x, y and z
    noise          standard deviation of a sample; the images peak near 1
    noise_lines    noise readouts, which come first
    directions     rows: readout, phase and slice direction
    positions      of each slice; by default they touch, along the slice direction
    """
    size, random = (*size, 1)[:3], np.random.default_rng(seed)
    encoded = tuple(round(n * ratio) for n, ratio in zip(size, oversampling))
    counts = dict(zip(IMAGE_COUNTERS, (slices, contrasts, phases, repetitions, sets)))
    header = _header(size, encoded, voxel_mm, coils, {"average": averages, **counts})
    shape, grid = encoded[:0:-1], grid_of(size, encoded)
    accelerated = mask is None and np.prod(acceleration) > 1
    if accelerated:
        factors = (*np.atleast_1d(acceleration).tolist(), 1)
        header["encoding"][0]["parallelImaging"] = {
            "accelerationFactor": {f"kspace_encoding_step_{n + 1}": factors[n] for n in (0, 1)},
            "calibrationMode": "other" if reference == "none" else reference,
        }
    if positions is None:
        positions = np.outer(np.arange(slices) * voxel_mm[2] * size[2], directions[2])
    template = Readout(np.zeros((coils, 1)), version=1, center_sample=encoded[0] // 2)
    template["sample_time_us"] = DWELL_US
    template["read_dir"], template["phase_dir"], template["slice_dir"] = directions
    has_block = accelerated and centre and reference in ("embedded", "separate")
    block = resized(np.ones((centre, centre) if has_block else (0, 0), bool), shape)

    def acquire(image, where):
        """The lines at `where` as [line, coil, x], and the image that all lines would give."""
        lines, power = np.empty((where.sum(), coils, encoded[0]), "c8"), 0
        for coil in range(coils):
            seen = (image * sensitivity(grid, coil, coils)).astype("c8")
            lines[:, coil] = centred(fft.fftn, seen, (0, 1, 2))[where]
            power = power + abs(seen) ** 2
        return lines, resized(np.sqrt(power), size[::-1])

    def emit(lines, where, flags, **fields):
        for line, (step_2, step_1) in zip(lines, np.argwhere(where)):
            readout = template.copy(line + noise * white(random, line.shape), **fields)
            readout["flags"] = flags[step_2, step_1]
            readout[STEP_1], readout[STEP_2] = step_1, step_2
            readouts.append(readout)

    level = noise * NOISE_BANDWIDTH**0.5  # the receiver's filter takes its share of a noise line
    readouts = [
        template.copy(level * white(random, (coils, 256)), flags=flag(NOISE))
        for _ in range(noise_lines)
    ]
    truth, counters = [], []
    for values in itertools.product(*(range(counts[name]) for name in IMAGE_COUNTERS[::-1])):
        image_counters = dict(zip(IMAGE_COUNTERS[::-1], values))
        interleaved = accelerated and reference == "interleaved"
        offset = image_counters["repetition"] if interleaved else 0
        lattice = regular_mask(shape, acceleration, 0, shift, offset)
        if mask is not None:
            lattice = np.broadcast_to(mask, shape)
        where = lattice | block if reference == "embedded" else lattice
        fields = {**image_counters, "position": positions[image_counters["slice"]]}
        image = phantom(grid, size, len(truth))
        if has_block and reference == "separate":
            other = 3 * image * np.exp(-abs(image))
            emit(acquire(other, block)[0], block, block * flag(REFERENCE), **fields)
        kinds = np.where(lattice, flag(REFERENCE_AND_IMAGE), flag(REFERENCE))
        lines, magnitude = acquire(image, where)
        for average in range(averages):
            emit(lines, where, kinds * block * (reference == "embedded"), average=average, **fields)
        readouts[-1]["flags"] |= flag(LAST_IN_SLICE)
        truth.append(magnitude)
        counters.append(image_counters)
    for number, readout in enumerate(readouts):
        readout["scan_counter"], readout["acquisition_time_stamp"] = number, 1000 + number
    return Scan(header, readouts, np.array(truth, "f4"), counters)


def main(path, *settings):
    pairs = (setting.split("=") for setting in settings)
    scan = make(**{name: ast.literal_eval(value) for name, value in pairs})
    with open(path, "wb") as file:
        file.writelines([scan.hdf5()] if path.endswith(".h5") else scan.messages())


if __name__ == "__main__":
    main(*sys.argv[1:])
