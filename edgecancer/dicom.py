"""CT slices in DICOM. Only pixels leave this module: its messages quote no field of a file."""

import warnings
from collections.abc import Callable
from typing import Any, BinaryIO

import numpy as np

from edgecancer.errors import EdgeCancerError, ImageError, require_extra

AIR_HU = (-1060, -900)
# A slice of the chest holds far more air than this.
LEAST_AIR = 0.02


def read_hounsfield(stream: BinaryIO, check_size: Callable[[tuple[int, int]], object]) -> Any:
    """A slice as (height, width) Hounsfield units. `check_size` may refuse it before it is decoded."""
    try:
        require_extra("dicom", "a DICOM file")
    except EdgeCancerError as error:
        raise ImageError(str(error)) from None
    import pydicom

    # Its warnings and errors can quote any field, a patient's too.
    warnings.filterwarnings("ignore", module="pydicom")
    try:
        header = pydicom.dcmread(stream, stop_before_pixels=True)
        _check_kind(header)
        check_size((header.Columns, header.Rows))
        stream.seek(0)
        stored = pydicom.dcmread(stream).pixel_array.astype(np.float32)
        slope, intercept = float(header.RescaleSlope), float(header.RescaleIntercept)
        if header.PhotometricInterpretation != "MONOCHROME1":
            return stored * slope + intercept
        top = -1 if header.PixelRepresentation else 2**header.BitsStored - 1
    except ImageError:
        raise
    except RuntimeError:
        raise ImageError(
            "a compressed DICOM file that no installed decoder reads. "
            "Run: pip install 'pylibjpeg[all]'"
        ) from None
    # pydicom reports a damaged file with many kinds of exception, some of them its own.
    except Exception:
        raise ImageError("a truncated or damaged DICOM file") from None
    return _uninverted(stored, slope, intercept, top)


def _check_kind(header: Any) -> None:
    if header.get("Modality") == "SM":
        raise ImageError("part of a whole slide. Use: edgecancer slide")
    if header.get("Modality") != "CT" or header.get("SamplesPerPixel", 1) != 1:
        raise ImageError("a DICOM file that is not a CT slice")
    if int(header.get("NumberOfFrames") or 1) > 1:
        raise ImageError("a DICOM file of several slices. Export one slice a file")
    if header.get("RescaleSlope") is None or header.get("RescaleIntercept") is None:
        raise ImageError("a CT slice with no rescale, so its Hounsfield units are unknown")


def _uninverted(stored: Any, slope: float, intercept: float, top: int) -> Any:
    """The reading of a MONOCHROME1 slice that puts air where it belongs.

    By the standard the flag only inverts the display. Writers that want the usual picture also
    invert the values, in one of three ways, and do not say which.
    """
    plain = stored * slope + intercept
    readings = [plain, -plain, *((end - stored) * slope + intercept for end in (top, stored.max()))]
    air = [np.mean((AIR_HU[0] <= one) & (one <= AIR_HU[1])) for one in readings]
    if max(air) < LEAST_AIR:
        raise ImageError("a MONOCHROME1 slice with no air in it, so its polarity is unknown")
    return next(one for one, share in zip(readings, air, strict=True) if share >= max(air) / 2)
