"""Files as people have them, each against the probabilities of a clean one."""

import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageCms

from edgecancer import Classifier

LOSSLESS, LOSSY = 1e-9, 0.05


@pytest.fixture(scope="module")
def classifier():
    return Classifier()


@pytest.fixture(scope="module")
def clean(classifier, examples):
    """Part one class and part another, so that its probabilities move when its pixels do."""
    one, other = (np.asarray(Image.open(examples[name])) for name in ("lung_aca", "lung_scc"))
    mixes = [np.vstack([one[:rows], other[rows:]]) for rows in range(8, 192, 4)]
    mix = min(mixes, key=lambda pixels: abs(classifier.classify(pixels).confidence - 0.93))
    assert 0.6 < classifier.classify(mix).confidence < 0.99
    return Image.fromarray(mix.repeat(2, axis=0).repeat(2, axis=1))


def gap(classifier, one, other):
    ours, theirs = (classifier.classify(image).probabilities for image in (one, other))
    return max(abs(ours[name] - theirs[name]) for name in ours)


@pytest.mark.parametrize(
    ("name", "mode", "options", "allowed"),
    [
        ("a.png", "RGBA", {}, LOSSLESS),
        ("a.png", "P", {}, LOSSLESS),
        ("a.png", "L", {}, LOSSLESS),
        ("a.png", "LA", {}, LOSSLESS),
        ("a.tif", "CMYK", {}, LOSSLESS),
        ("a.tif", "RGB", {"compression": "tiff_lzw"}, LOSSLESS),
        ("a.bmp", "RGB", {}, LOSSLESS),
        ("a.webp", "RGB", {"lossless": True}, LOSSLESS),
        ("A.PNG", "RGB", {}, LOSSLESS),
        ("really a png.jpg", "RGB", {"format": "PNG"}, LOSSLESS),
        ("образец 標本.png", "RGB", {}, LOSSLESS),
        ("a.jpg", "CMYK", {"quality": 100, "subsampling": 0}, LOSSY),
        ("a.jpg", "RGB", {"quality": 97, "subsampling": 0, "progressive": True}, LOSSY),
    ],
)
def test_modes_formats_and_names(classifier, clean, tmp_path, name, mode, options, allowed):
    converted = clean.convert(mode)
    converted.save(tmp_path / name, **options)
    assert gap(classifier, tmp_path / name, converted.convert("RGB")) < allowed


@pytest.mark.parametrize("orientation", range(2, 9))
@pytest.mark.parametrize("ending", ["png", "tif", "jpg"])
def test_exif_orientation(classifier, clean, tmp_path, orientation, ending):
    upright, exif = np.hstack([clean, np.asarray(clean)[:, :192]]), Image.Exif()
    exif[0x0112] = orientation
    # As the standard words it: which side the stored first row and column show.
    flips = {2: (1, -1), 3: (-1, -1), 4: (-1, 1), 5: (1, 1), 6: (1, -1), 7: (-1, -1), 8: (-1, 1)}
    stored = upright[:: flips[orientation][0], :: flips[orientation][1]]
    stored = stored.transpose(1, 0, 2) if orientation > 4 else stored
    Image.fromarray(stored).save(
        tmp_path / f"a.{ending}",
        exif=exif,
        **({"quality": 100, "subsampling": 0} if ending == "jpg" else {}),
    )
    assert gap(classifier, tmp_path / f"a.{ending}", upright) < (
        LOSSY if ending == "jpg" else LOSSLESS
    )


def deep_png(path, values):
    """Pillow cannot write 16-bit colour."""

    def chunk(kind, content):
        return (
            struct.pack(">I", len(content))
            + kind
            + content
            + struct.pack(">I", zlib.crc32(kind + content))
        )

    header = struct.pack(">IIBBBBB", values.shape[1], len(values), 16, 2, 0, 0, 0)
    rows = zlib.compress(b"".join(b"\0" + row.astype(">u2").tobytes() for row in values))
    path.write_bytes(
        b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", rows) + chunk(b"IEND", b"")
    )


def deep_tiff(path, values):
    height, width, _ = values.shape
    fields = {
        256: width,
        257: height,
        258: 16,
        259: 1,
        262: 2,
        273: 8,
        277: 3,
        279: values.size * 2,
    }
    entries = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in fields.items())
    start = struct.pack("<2sHI", b"II", 42, 8 + values.size * 2)
    path.write_bytes(
        start + values.astype("<u2").tobytes() + struct.pack("<H", len(fields)) + entries + bytes(4)
    )


@pytest.mark.parametrize(("ending", "write"), [("png", deep_png), ("tif", deep_tiff)])
def test_sixteen_bits(classifier, clean, tmp_path, ending, write):
    path, grey = tmp_path / f"a.{ending}", clean.convert("L")
    write(path, np.asarray(clean, np.uint16) * 257)
    assert gap(classifier, path, clean) < LOSSLESS
    write(path, np.asarray(clean, np.uint16) * 16)
    assert "12 bits or fewer" in classifier.classify(path).reason
    Image.fromarray(np.asarray(grey, np.uint16) * 257).save(path)
    assert gap(classifier, path, grey) < LOSSLESS


def test_a_colour_profile_is_applied(classifier, clean, tmp_path):
    # sRGB with its red and blue primaries exchanged, so that the stored channels are too.
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"_XYZ").replace(b"bXYZ", b"rXYZ").replace(b"_XYZ", b"bXYZ")
    stored = Image.fromarray(np.asarray(clean)[..., ::-1])
    stored.save(tmp_path / "a.png", icc_profile=swapped)
    assert gap(classifier, tmp_path / "a.png", clean) < 0.01 < gap(classifier, stored, clean)


def test_a_wide_frame_is_tiled_not_squashed(classifier, clean):
    assert gap(classifier, np.hstack([clean, clean]), clean) < LOSSLESS


def test_a_thumbnail_page_is_passed_over_and_a_stack_is_refused(classifier, clean, tmp_path):
    clean.save(tmp_path / "a.tif", save_all=True, append_images=[clean.resize((64, 64))])
    assert gap(classifier, tmp_path / "a.tif", clean) < LOSSLESS
    clean.save(tmp_path / "a.tif", save_all=True, append_images=[clean])
    assert "stack" in classifier.classify(tmp_path / "a.tif").reason
