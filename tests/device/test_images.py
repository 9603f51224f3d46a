import numpy as np
import pytest
from PIL import Image, ImageCms

from edgecancer import images, synthetic
from edgecancer.errors import ImageError
from edgecancer.images import read_pixels
from edgecancer.preprocessing import Preprocessing


@pytest.fixture(scope="module")
def field():
    return synthetic.draw_tile("synthetic_crowded", np.random.default_rng(0), 768)


def gap(one, other):
    assert one.shape == other.shape
    return np.abs(one.astype(float) - other).mean()


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        ("a.jpg", "RGB", {"quality": 95}),
        ("a.jpg", "RGB", {"quality": 95, "progressive": True}),
        ("a.jpg", "CMYK", {"quality": 95}),
        ("a.png", "RGB", {}),
        ("a.png", "RGBA", {}),
        ("a.bmp", "RGB", {}),
        ("a.tif", "RGB", {"compression": "tiff_lzw"}),
        ("a.webp", "RGB", {"lossless": True}),
        ("wrong.png", "RGB", {"format": "JPEG", "quality": 95}),
    ],
)
def test_every_format_gives_the_block_means(tmp_path, field, name, mode, options):
    field.convert(mode).save(tmp_path / name, **options)
    means = np.asarray(field).reshape(96, 8, 96, 8, 3).mean((1, 3))
    assert gap(read_pixels(tmp_path / name, 96), means) < 1


def test_a_large_jpeg_is_decoded_at_reduced_scale(tmp_path, field):
    field.save(tmp_path / "a.jpg")
    assert images.decode(tmp_path / "a.jpg", 192)[0].shape == (192, 192, 3)


@pytest.mark.parametrize("seed", range(20))
def test_both_jpeg_decoders_give_the_same_pixels(tmp_path, field, seed):
    rng, exif = np.random.default_rng(seed), Image.Exif()
    exif[0x010F] = "A maker"
    picture = field.resize(rng.integers(100, 1700, 2).tolist()).convert(
        "L" if seed % 5 == 0 else "RGB"
    )
    options = {"subsampling": seed % 3, "progressive": seed % 4 == 0}
    picture.save(tmp_path / "plain.jpg", **options)
    picture.save(tmp_path / "tagged.jpg", exif=exif, **options)
    with Image.open(tmp_path / "plain.jpg") as by_pillow:
        by_pillow.draft("RGB", (192, 192))
        for name in ("plain.jpg", "tagged.jpg"):
            assert gap(read_pixels(tmp_path / name, 192), read_pixels(by_pillow, 192)) == 0


@pytest.mark.parametrize("tagged", [False, True])
def test_a_jpeg_that_was_cut_and_then_closed_or_padded_is_an_error(tmp_path, field, tagged):
    path, exif = tmp_path / "a.jpg", Image.Exif()
    exif[0x0112] = 6
    field.save(path, exif=exif if tagged else b"")
    whole = path.read_bytes()
    for ending in (b"\xff\xd9", bytes(len(whole) // 2)):
        path.write_bytes(whole[: len(whole) // 2] + ending)
        with pytest.raises(ImageError, match="truncated"):
            read_pixels(path, 96)


def test_a_callers_image_is_not_shrunk(tmp_path, field):
    field.save(tmp_path / "a.jpg")
    with Image.open(tmp_path / "a.jpg") as own:
        read_pixels(own, 96)
        assert own.size == (768, 768)


@pytest.mark.parametrize("ending", ["jpg", "png", "tif"])
@pytest.mark.parametrize(("orientation", "turns"), [(3, 2), (6, 1), (8, -1)])
def test_exif_rotation_is_undone(tmp_path, field, ending, orientation, turns):
    upright = np.asarray(field)[:384]
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(np.rot90(upright, turns)).save(tmp_path / f"a.{ending}", exif=exif)
    assert gap(read_pixels(tmp_path / f"a.{ending}", 96), read_pixels(upright, 96)) < 3


def test_sixteen_bits_and_profiles_and_transparency(tmp_path, field):
    grey = np.asarray(field.convert("L"))
    Image.fromarray(grey.astype(np.uint16) * 257).save(tmp_path / "deep.png")
    assert gap(read_pixels(tmp_path / "deep.png", 96), read_pixels(grey, 96)) == 0
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    for mode in ("RGB", "L"):
        field.convert(mode).save(tmp_path / "tagged.png", icc_profile=profile)
        assert (
            gap(read_pixels(tmp_path / "tagged.png", 96), read_pixels(field.convert(mode), 96))
            < 0.5
        )
    assert read_pixels(Image.new("RGBA", (96, 96), (0, 0, 0, 0)), 96).min() == 255


@pytest.mark.parametrize("ending", ["jpg", "png", "tif", "bmp", "webp"])
def test_a_truncated_file_is_an_error(tmp_path, field, ending):
    path = tmp_path / f"a.{ending}"
    field.save(path)
    whole = path.read_bytes()
    for length in (0, 20, 300, len(whole) // 2, len(whole) * 9 // 10):
        path.write_bytes(whole[:length])
        with pytest.raises(ImageError):
            read_pixels(path, 96)


@pytest.mark.parametrize("side", [9_000, 10_000, 14_000])
def test_too_many_pixels_are_refused(tmp_path, side):
    Image.new("1", (side, side)).save(tmp_path / "vast.png")
    with pytest.raises(ImageError, match="80,000,000"):
        read_pixels(tmp_path / "vast.png", 96)


@pytest.mark.parametrize(
    "array", [np.zeros((96, 96, 3)), np.zeros((3, 96, 96), np.uint8), np.zeros((0, 0, 3), np.uint8)]
)
def test_a_wrong_array_is_refused(array):
    with pytest.raises(ImageError):
        read_pixels(array, 96)


def test_tiles_cover_any_shape_without_squashing():
    rng, preprocessing = np.random.default_rng(0), Preprocessing(32, 32, field_um=64)
    for _ in range(60):
        height, width = rng.integers(40, 300, 2)
        scale = rng.choice([None, 0.3, 1, 2])
        pixels = preprocessing.read(np.zeros((height, width, 3), np.uint8), scale).copy()
        assert pixels.shape[0] / pixels.shape[1] == pytest.approx(height / width, rel=0.03)
        assert min(pixels.shape[:2]) == max(32, round(min(height, width) * (scale or 0) / 2))
        for tile in preprocessing.tiles(pixels):
            assert tile.shape == (32, 32, 3)
            tile[:] = 1
        assert pixels.mean() >= 0.94
