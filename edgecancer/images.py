"""The one way from a file to model input, in training, in calibration and on the device."""

import io
import math
import os
from dataclasses import dataclass
from typing import Any, BinaryIO, TypeAlias

import numpy as np
import simplejpeg
from PIL import Image, UnidentifiedImageError

from edgecancer.errors import ImageError

Pixels: TypeAlias = np.ndarray[Any, np.dtype[np.uint8]]
Decoded: TypeAlias = Image.Image | Pixels
Source: TypeAlias = str | os.PathLike[str] | Decoded

MAX_PIXELS = 80_000_000
MAX_TILES = 4096
MIN_SIDE_PX = 16
# An image up to this much longer than a whole number of fields gets no further tile.
OVERHANG = 0.05
FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP")
# Pillow's decoders report damaged files with all of these.
DECODING_FAULTS = (OSError, SyntaxError, ValueError, EOFError, Image.DecompressionBombError)
START_OF_SCAN = b"\xff\xda"
# The JPEG segments that hold EXIF and colour profiles.
METADATA_MARKERS = (b"\xff\xe1", b"\xff\xe2")
EXIF_ORIENTATION = 0x0112
UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


@dataclass(frozen=True)
class Preprocessing:
    """How a model sees an image: a field is scaled to `field_px`, and its middle is the input."""

    input_px: int
    field_px: int
    field_um: float | None = None

    def zoom(self, um_per_px: float | None) -> float | None:
        """Model pixels per image pixel, or None where an image counts as one field."""
        if um_per_px is None or self.field_um is None:
            return None
        return self.field_px * um_per_px / self.field_um

    def at(self, field_px: int) -> "Preprocessing":
        """The same fields, whole, at another size."""
        return Preprocessing(field_px, field_px, self.field_um)

    def read(self, source: Source, um_per_px: float | None = None) -> Pixels:
        return read_pixels(source, self.field_px, self.zoom(um_per_px))

    def tiles(self, pixels: Pixels) -> list[Pixels]:
        """Views of (input_px, input_px, 3) that cover the pixels evenly, row by row."""
        margin, side = (self.field_px - self.input_px) // 2, self.input_px
        return [
            pixels[top + margin : top + margin + side, left + margin : left + margin + side]
            for top in _starts(pixels.shape[0], self.field_px)
            for left in _starts(pixels.shape[1], self.field_px)
        ]


def _starts(length: int, side: int) -> list[int]:
    count = math.ceil(length / side - OVERHANG)
    if count <= 1:
        return [(length - side) // 2]
    return [round(index * (length - side) / (count - 1)) for index in range(count)]


def read_pixels(source: Source, field_px: int, zoom: float | None = None) -> Pixels:
    """Upright sRGB pixels, (height, width, 3) uint8, in the source's proportions.

    The short side becomes `field_px`, or more where `zoom` says that it spans several fields.
    """
    return scale(*decode(source, field_px, zoom))


def decode(source: Source, field_px: int, zoom: float | None = None) -> tuple[Decoded, int]:
    """The decoded image, a JPEG as small as will do, and the length that its short side needs."""
    if isinstance(source, np.ndarray):
        if source.dtype != np.uint8 or source.shape[2:] not in ((), (3,), (4,)) or source.ndim < 2:
            raise ImageError(
                f"an array must be (height, width, 3) uint8 RGB, not {source.shape} {source.dtype}"
            )
        return source, _short_side((source.shape[1], source.shape[0]), field_px, zoom)
    try:
        if isinstance(source, Image.Image):
            short_px = _short_side(source.size, field_px, zoom)
            source.load()
            return source, short_px
        with open(os.fspath(source), "rb") as stream:
            return _decode_plain_jpeg(stream, field_px, zoom) or _decode_any(stream, field_px, zoom)
    except DECODING_FAULTS as error:
        raise _explain(error) from None


def _decode_plain_jpeg(
    stream: BinaryIO, field_px: int, zoom: float | None
) -> tuple[Pixels, int] | None:
    """Pillow's very pixels in four fifths of its time, or None for a file that needs Pillow."""
    if stream.read(2) != b"\xff\xd8":
        return None
    stream.seek(0)
    content, at = stream.read(), 2
    while (marker := content[at : at + 2]) != START_OF_SCAN:
        if marker in METADATA_MARKERS or not marker.startswith(b"\xff"):
            return None
        at += 2 + int.from_bytes(content[at + 2 : at + 4], "big")
    try:
        height, width, colours, _ = simplejpeg.decode_jpeg_header(content)
        short_px = _short_side((width, height), field_px, zoom)
        # Halvings only, as in Pillow. The other eighths that libjpeg offers are slower.
        factor = next((n for n in (8, 4, 2) if min(width, height) >= n * short_px), 1)
        if colours not in ("YCbCr", "Gray"):
            return None
        return simplejpeg.decode_jpeg(
            content, min_width=-(-width // factor), min_height=-(-height // factor)
        ), short_px
    # It also refuses the harmless padding that some webcams write. Pillow tells that from damage.
    except (ValueError, KeyError):
        return None


def _decode_any(stream: BinaryIO, field_px: int, zoom: float | None) -> tuple[Image.Image, int]:
    image = Image.open(stream, formats=FORMATS)
    short_px = _short_side(image.size, field_px, zoom)
    image.draft("RGB", (short_px, short_px))
    image.load()
    return image, short_px


def image_size(path: os.PathLike[str]) -> tuple[int, int]:
    """Width and height as stored, from the header alone."""
    try:
        with Image.open(os.fspath(path), formats=FORMATS) as image:
            return image.size
    except DECODING_FAULTS as error:
        raise _explain(error) from None


def _explain(error: Exception) -> ImageError:
    if isinstance(error, UnidentifiedImageError):
        return ImageError("not a JPEG, PNG, TIFF, BMP or WebP image")
    if isinstance(error, Image.DecompressionBombError):
        return ImageError(f"over the limit of {MAX_PIXELS:,} pixels")
    if isinstance(error, IsADirectoryError):
        return ImageError("a folder with no images in it")
    return ImageError(getattr(error, "strerror", None) or f"damaged image: {error}")


def _short_side(size: tuple[int, int], field_px: int, zoom: float | None) -> int:
    short, long = sorted(size)
    if short * long > MAX_PIXELS:
        raise ImageError(f"{size[0]} x {size[1]} is over the limit of {MAX_PIXELS:,} pixels")
    if short < MIN_SIDE_PX:
        raise ImageError(f"{size[0]} x {size[1]} is too small: a side needs {MIN_SIDE_PX} pixels")
    short_px = max(field_px, round(short * zoom)) if zoom else field_px
    if (short_px / field_px) ** 2 * long / short > MAX_TILES:
        raise ImageError(f"spans more than {MAX_TILES} fields. Crop it, or check its scale")
    return short_px


def scale(image: Decoded, short_px: int) -> Pixels:
    """Bring a decoded image to upright sRGB with the given short side."""
    if isinstance(image, np.ndarray):
        if min(image.shape[:2]) == short_px and image.shape[2:] == (3,):
            return image
        image = Image.fromarray(image)
    turn = UPRIGHT.get(image.getexif().get(EXIF_ORIENTATION, 1)) if "exif" in image.info else None
    profile = image.info.get("icc_profile")
    image = _eight_bit(image)
    ratio = min(image.size) / short_px
    size = round(image.width / ratio), round(image.height / ratio)
    if image.size != size:
        # Averaging whole blocks first is quick, and is what a JPEG's reduced decode does.
        image = image.resize(size, Image.Resampling.BICUBIC, reducing_gap=1.0)
    if profile:
        image = _to_srgb(image, profile)
    if turn is not None:
        image = image.transpose(turn)
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def _eight_bit(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I;16"):
        return Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.mode in ("I", "F"):
        raise ImageError("32-bit pixels have no fixed range. Save the image with 8 or 16 bits")
    if image.has_transparency_data:
        # What is transparent is empty glass, whatever colour is stored beneath it.
        glass = Image.new("RGBA", image.size, "white")
        return Image.alpha_composite(glass, image.convert("RGBA")).convert("RGB")
    return image if image.mode in ("RGB", "L", "CMYK") else image.convert("RGB")


def _to_srgb(image: Image.Image, profile: bytes) -> Image.Image:
    from PIL import ImageCms

    try:
        converted = ImageCms.profileToProfile(
            image, io.BytesIO(profile), ImageCms.createProfile("sRGB"), outputMode="RGB"
        )
    # A profile left over from another mode, as on a grey copy of a colour image. Viewers ignore it too.
    except ImageCms.PyCMSError:
        return image
    assert converted is not None
    return converted
