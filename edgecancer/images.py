"""The one way from a file to model input, in training, in calibration and on the device."""

import io
import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from PIL import Image

from edgecancer.errors import ImageError

Pixels: TypeAlias = np.ndarray[Any, np.dtype[np.uint8]]
Source: TypeAlias = str | os.PathLike[str] | Image.Image | Pixels

MAX_PIXELS = 80_000_000
MAX_TILES = 4096
MIN_SIDE_PX = 16
# An image up to this much longer than a whole number of fields gets no further tile.
OVERHANG = 0.05
FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP")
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


def decode(source: Source, field_px: int, zoom: float | None = None) -> tuple[Image.Image, int]:
    """The decoded image, a JPEG as small as will do, and the length that its short side needs."""
    with _explained():
        image = _open(source)
        short_px = _short_side(image.size, field_px, zoom)
        # A caller's own image is left alone: draft() would shrink it in place.
        if image is not source:
            image.draft("RGB", (short_px, short_px))
        image.load()
    return image, short_px


def image_size(path: os.PathLike[str]) -> tuple[int, int]:
    """Width and height as stored, from the header alone."""
    with _explained(), _open(path) as image:
        return image.size


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except Image.UnidentifiedImageError:
        raise ImageError("not a JPEG, PNG, TIFF, BMP or WebP image") from None
    except Image.DecompressionBombError:
        raise ImageError(f"larger than the limit of {MAX_PIXELS:,} pixels") from None
    except IsADirectoryError:
        raise ImageError("a folder with no images in it") from None
    # Pillow's decoders report damaged files with all of these.
    except (OSError, SyntaxError, ValueError, EOFError) as error:
        raise ImageError(getattr(error, "strerror", None) or f"damaged image: {error}") from None


def _open(source: Source) -> Image.Image:
    if isinstance(source, Image.Image):
        return source
    if isinstance(source, np.ndarray):
        if source.dtype != np.uint8 or source.shape[2:] not in ((), (3,), (4,)) or source.ndim < 2:
            raise ImageError(
                f"an array must be (height, width, 3) uint8 RGB, not {source.shape} {source.dtype}"
            )
        return Image.fromarray(source)
    return Image.open(os.fspath(source), formats=FORMATS)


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


def scale(image: Image.Image, short_px: int) -> Pixels:
    """Bring a decoded image to upright sRGB with the given short side."""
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
    except ImageCms.PyCMSError as error:
        raise ImageError(f"its colour profile cannot be applied: {error}") from None
    assert converted is not None
    return converted
