"""A NumPy array as a scan, and its images as an array again."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import mrd

# The order in which arrays are held here: three counters, two phase encodes, then one readout.
_ORDER = "teszycx"
_COUNTERS = ("repetition", "contrast", "slice", "kspace_encode_step_2", "kspace_encode_step_1")
_LIMITS = ("repetition", "contrast", "slice", "kspace_encoding_step_2", "kspace_encoding_step_1")
_DEFAULT_AXES = {2: "yx", 3: "cyx", 4: "scyx"}
_LONGEST_AXIS = 65535


class KSpace:
    """Centred Cartesian k-space. A position that is zero in every coil was not acquired.

    `axes` has a letter for each axis of `values`: x the readout, y and z the phase encodes, c coil,
    s slice, e echo, t time. By default it is "yx", "cyx" or "scyx". `mask`, which broadcasts to
    `values`, is false where samples are to be left out. `voxel_mm` is along x, y and z.
    """

    def __init__(
        self,
        values: ArrayLike,
        axes: str = "",
        *,
        mask: ArrayLike | None = None,
        voxel_mm: tuple[float, float, float] = (1.0, 1.0, 1.0),
    ) -> None:
        array = np.asarray(values)
        if not np.iscomplexobj(array):
            raise ValueError(f"k-space must be complex, not {array.dtype}")
        if not all(0 < length <= _LONGEST_AXIS for length in array.shape):
            raise ValueError(f"axes must be 1 to {_LONGEST_AXIS} long, not {array.shape}")
        if not axes and array.ndim > 2 and array.shape[-3] >= 2 * array.shape[-1]:
            raise ValueError(f"the coils of {array.shape} may come last: use KSpace(values, axes)")
        axes = axes or _DEFAULT_AXES.get(array.ndim, "")
        if not len(axes) == len(set(axes) & set(_ORDER)) == array.ndim:
            raise ValueError(f"`axes` must name each of {array.ndim} axes by one of '{_ORDER}'")
        if mask is not None:
            array = np.where(np.broadcast_to(mask, array.shape), array, 0)
        absent = "".join(axis for axis in _ORDER if axis not in axes)
        array = np.expand_dims(array, tuple(range(len(absent))))
        self._values: NDArray[Any] = np.einsum(f"{absent}{axes}->{_ORDER}", array)
        self._axes = axes
        self._voxel_mm = voxel_mm

    def _header(self) -> str:
        *counts, coils, samples = self._values.shape
        matrix = (samples, counts[-1], counts[-2])
        xyz = "<x>{}</x><y>{}</y><z>{}</z>".format
        space = (
            f"<matrixSize>{xyz(*matrix)}</matrixSize>"
            f"<fieldOfView_mm>{xyz(*np.multiply(matrix, self._voxel_mm))}</fieldOfView_mm>"
        )
        limits = "".join(
            f"<{name}><minimum>0</minimum><maximum>{count - 1}</maximum>"
            f"<center>{count // 2}</center></{name}>"
            for name, count in reversed(list(zip(_LIMITS, counts)))
        )
        return (
            '<?xml version="1.0"?><ismrmrdHeader xmlns="http://www.ismrm.org/ISMRMRD">'
            f"<acquisitionSystemInformation><receiverChannels>{coils}</receiverChannels>"
            "</acquisitionSystemInformation><experimentalConditions>"
            "<H1resonanceFrequency_Hz>0</H1resonanceFrequency_Hz></experimentalConditions>"
            f"<encoding><encodedSpace>{space}</encodedSpace><reconSpace>{space}</reconSpace>"
            f"<encodingLimits>{limits}</encodingLimits><trajectory>cartesian</trajectory>"
            "</encoding></ismrmrdHeader>"
        )

    def to_mrd(self) -> bytes:
        """The scan as an MRD stream."""
        acquired = np.nonzero(self._values.any(axis=(-2, -1)))
        messages = mrd.acquisition_messages(self._values[acquired])
        for counter, indices in zip(_COUNTERS, acquired):
            messages[counter] = indices
        thickness = self._voxel_mm[2] * self._values.shape[_ORDER.index("z")]
        messages["position"][:, 2] = messages["slice"] * thickness
        return b"".join((mrd.header_message(self._header()), messages.data, mrd.CLOSE))

    def arrange(self, images: list[mrd.Image]) -> NDArray[Any]:
        """This scan's images on its own axes. The coil axis stays only if they have channels."""
        channels = len(images[0].pixels)
        *outer, _, samples = self._values.shape
        arranged = np.zeros((*outer, channels, samples), images[0].pixels.dtype)
        for image in images:
            place = tuple(image.header[counter] for counter in _COUNTERS[:3])
            pixels = image.pixels
            if pixels.shape[1] < outer[-2]:  # a volume's mask comes as one picture of z by y
                pixels = pixels[:, 0, ..., None]
            arranged[place] = np.moveaxis(pixels, 0, -2)
        kept = self._axes if channels > 1 else self._axes.replace("c", "")
        return np.ascontiguousarray(np.einsum(f"{_ORDER}->{kept}", arranged))
