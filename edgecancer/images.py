"""The one way from a file to model input, in training, in calibration and on the device."""

import io
import os
from functools import lru_cache
from typing import Any, BinaryIO, TypeAlias

import numpy as np
import simplejpeg
from PIL import Image, UnidentifiedImageError

from edgecancer.errors import ImageError
from edgecancer.folders import SLIDE_ENDINGS, is_dicom

Pixels: TypeAlias = np.ndarray[Any, np.dtype[np.uint8]]
Decoded: TypeAlias = Image.Image | Pixels
Source: TypeAlias = str | os.PathLike[str] | Decoded
# The centre and width of the Hounsfield units that are shown from black to white.
Window: TypeAlias = tuple[float, float]

LUNG_WINDOW = (-600.0, 1500.0)
MAX_PIXELS = 80_000_000
MAX_TILES = 4096
MIN_SIDE_PX = 16
FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP")
# Pillow's decoders report damaged files with all of these.
DECODING_FAULTS = (OSError, SyntaxError, ValueError, EOFError, Image.DecompressionBombError)
START_OF_SCAN = b"\xff\xda"
# The JPEG segments that hold EXIF and colour profiles.
METADATA_MARKERS = (b"\xff\xe1", b"\xff\xe2")
EXIF_ORIENTATION = 0x0112
TIFF_DESCRIPTION, TIFF_TILE_WIDTH = 270, 322
NO_CACHE: Any = 0x40  # a LittleCMS flag
WHOLE_SLIDE = "a whole slide. Use: edgecancer slide"
UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def read_pixels(
    source: Source, field_px: int, zoom: float | None = None, window: Window = LUNG_WINDOW
) -> Pixels:
    """Upright sRGB pixels, (height, width, 3) uint8, in the source's proportions.

    The short side becomes `field_px`, or more where `zoom` says that it spans several fields.
    """
    return scale(*decode(source, field_px, zoom, window))


def decode(
    source: Source, field_px: int, zoom: float | None = None, window: Window = LUNG_WINDOW
) -> tuple[Decoded, int]:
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
            if stream.name.lower().endswith(SLIDE_ENDINGS):
                raise ImageError(WHOLE_SLIDE)
            return (
                _decode_jpeg(stream, field_px, zoom)
                or _decode_dicom(stream, field_px, zoom, window)
                or _decode_any(stream, field_px, zoom)
            )
    except DECODING_FAULTS as error:
        raise _explain(error) from None


def _decode_jpeg(stream: BinaryIO, field_px: int, zoom: float | None) -> tuple[Decoded, int] | None:
    """Pillow's very pixels in four fifths of its time, or None for a file that needs Pillow."""
    if stream.read(2) != b"\xff\xd8":
        return None
    stream.seek(0)
    content = stream.read()
    try:
        height, width, colours, _ = simplejpeg.decode_jpeg_header(content)
        short_px = _short_side((width, height), field_px, zoom)
        # Halvings only, as in Pillow. The other eighths that libjpeg offers are slower.
        factor = next((n for n in (8, 4, 2) if min(width, height) >= n * short_px), 1)
        if colours not in ("YCbCr", "Gray"):
            return None
        pixels = simplejpeg.decode_jpeg(
            content, min_width=-(-width // factor), min_height=-(-height // factor)
        )
    except (ValueError, KeyError) as error:
        # Given an end marker, Pillow would fill the rest of a truncated picture with grey.
        if "premature end" in str(error).lower():
            raise ImageError("a truncated JPEG") from None
        # It also refuses the harmless padding that some webcams write, which Pillow reads.
        return None
    at = 2
    while (marker := content[at : at + 2]) != START_OF_SCAN:
        if marker in METADATA_MARKERS or not marker.startswith(b"\xff"):
            image = Image.fromarray(pixels[..., 0] if colours == "Gray" else pixels)
            image.info = Image.open(stream, formats=FORMATS).info
            return image, short_px
        at += 2 + int.from_bytes(content[at + 2 : at + 4], "big")
    return pixels, short_px


def _decode_dicom(
    stream: BinaryIO, field_px: int, zoom: float | None, window: Window
) -> tuple[Pixels, int] | None:
    if not is_dicom(stream):
        return None
    from edgecancer.dicom import read_hounsfield

    units = read_hounsfield(stream, lambda size: _short_side(size, field_px, zoom))
    grey = np.clip((units - window[0]) / window[1] + 0.5, 0, 1) * 255
    return decode(np.rint(grey).astype(np.uint8), field_px, zoom)  # type: ignore[return-value]


def _decode_any(stream: BinaryIO, field_px: int, zoom: float | None) -> tuple[Image.Image, int]:
    image = Image.open(stream, formats=FORMATS)
    if image.format == "TIFF":
        _check_one_picture(image)
    short_px = _short_side(image.size, field_px, zoom)
    deep = any(";16" in str(part[3]) and "BGR;" not in str(part[3]) for part in image.tile)
    image.draft("RGB", (short_px, short_px))
    image.load()
    if deep and 0 < np.asarray(_eight_bit(image)).max() < 16:
        raise ImageError(
            "a 16-bit file that uses 12 bits or fewer, so its white level is unknown. "
            "Save it with 8 bits, or scaled to 16"
        )
    return image, short_px


def _check_one_picture(tiff: Any) -> None:
    """A smaller second page is a thumbnail, unless the file is tiled as a slide's pyramid is."""
    size, tiled = tiff.size, TIFF_TILE_WIDTH in tiff.tag_v2
    aperio = str(tiff.tag_v2.get(TIFF_DESCRIPTION)).startswith("Aperio")
    if tiled and (aperio or tiff.is_animated or size[0] * size[1] > MAX_PIXELS):
        raise ImageError(WHOLE_SLIDE)
    if tiff.is_animated:
        tiff.seek(1)
        if tiff.size == size:
            raise ImageError("a stack of several pictures. Save the one that is meant by itself")
        tiff.seek(0)


def image_size(path: os.PathLike[str]) -> tuple[int, int]:
    """Width and height as stored."""
    try:
        with open(path, "rb") as stream:
            if slice_ := _decode_dicom(stream, MIN_SIDE_PX, None, LUNG_WINDOW):
                return slice_[0].shape[1], slice_[0].shape[0]
            return Image.open(stream, formats=FORMATS).size
    except DECODING_FAULTS as error:
        raise _explain(error) from None


def _explain(error: Exception) -> ImageError:
    if isinstance(error, UnidentifiedImageError):
        return ImageError("not a JPEG, PNG, TIFF, BMP, WebP or DICOM image")
    if isinstance(error, Image.DecompressionBombError):
        return ImageError(f"over the limit of {MAX_PIXELS:,} pixels. For a slide: edgecancer slide")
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
    if min(image.size) == short_px and not (profile or turn is not None) and _is_opaque(image):
        # Packing drops the alpha channel in the same pass, which saves `convert`'s copy.
        return np.frombuffer(image.tobytes("raw", "RGB"), np.uint8).reshape(image.height, -1, 3)
    image = _eight_bit(image)
    ratio = min(image.size) / short_px
    size = round(image.width / ratio), round(image.height / ratio)
    if image.size != size:
        # Averaging whole blocks first is quick, and is what a JPEG's reduced decode does.
        image = image.resize(size, Image.Resampling.BICUBIC, reducing_gap=1.0)
    if profile and (transform := _to_srgb(profile, image.mode)):
        image = transform.apply(image)
    if turn is not None:
        image = image.transpose(turn)
    return np.asarray(image if image.mode == "RGB" else image.convert("RGB"))


def _is_opaque(image: Image.Image) -> bool:
    return image.mode == "RGBA" and image.getchannel("A").getextrema()[0] == 255


def _eight_bit(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I;16"):
        return Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.mode in ("I", "F"):
        raise ImageError("32-bit pixels have no fixed range. Save the image with 8 or 16 bits")
    if _is_opaque(image):
        return image.convert("RGB")
    if image.has_transparency_data:
        # What is transparent is empty glass, whatever colour is stored beneath it.
        glass = Image.new("RGBA", image.size, "white")
        return Image.alpha_composite(glass, image.convert("RGBA")).convert("RGB")
    return image if image.mode in ("RGB", "L", "CMYK") else image.convert("RGB")


@lru_cache(maxsize=4)
def _to_srgb(profile: bytes, mode: str) -> Any:
    """Building a transform takes longer than classifying, and one camera's files share theirs."""
    from PIL import ImageCms

    srgb = ImageCms.createProfile("sRGB")
    try:
        # Without its one-pixel cache, threads may share it.
        return ImageCms.buildTransform(io.BytesIO(profile), srgb, mode, "RGB", flags=NO_CACHE)
    # A profile left over from another mode, as on a grey copy of a colour image. Viewers ignore it too.
    except ImageCms.PyCMSError:
        return None
