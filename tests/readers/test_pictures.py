import struct
import zlib
from itertools import count

import numpy as np
import pillow_heif
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from tensormachines.app.readers import Limits, ModelInput, Upload, is_quick_to_read
from tensormachines.core.errors import TooLargeError
from tensormachines.core.preprocessing.images import shrink
from tests.readers.making import ask, noise, picture, raw_png, read, refusal, saved, zipped
from tests.service import npy_bytes

GREY, COLOUR = noise(12, 9), noise(12, 9, 3)
RAMP = np.add.outer(np.arange(64) * 3, np.arange(48)).astype(np.uint8)


def levels(content):
    [only] = read({"misnamed.txt": content}, crop="none").samples.values
    return only


def deep_png(values):
    colour_type = {2: 4, 3: 2, 4: 6}[values.shape[2]]
    scanlines = b"".join(b"\0" + row.astype(">u2").tobytes() for row in values)
    return raw_png(values.shape[1], values.shape[0], 16, colour_type, scanlines)


@pytest.mark.parametrize("kind", ["PNG", "PPM", "BMP", "GIF", "TIFF", "WEBP"])
@pytest.mark.parametrize("original", [GREY, COLOUR], ids=["grey", "colour"])
def test_lossless_formats_give_the_same_array_whatever_the_name(kind, original):
    found = levels(picture(original, kind, lossless=True))
    assert found.dtype == np.uint8
    assert_array_equal(found, original)


@pytest.mark.parametrize("kind", ["JPEG", "HEIF", "AVIF"])
def test_lossy_formats(kind):
    pillow_heif.register_heif_opener()
    original = np.stack([RAMP, RAMP[::-1], RAMP // 2], axis=-1)
    assert np.abs(levels(picture(original, kind, quality=95)) - original.astype(int)).mean() < 3


STORED_AS = {
    1: lambda a: a,
    2: np.fliplr,
    3: lambda a: np.rot90(a, 2),
    4: np.flipud,
    5: np.transpose,
    6: np.rot90,
    7: lambda a: np.rot90(a, 2).T,
    8: lambda a: np.rot90(a, -1),
}


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP", "HEIF"])
@pytest.mark.parametrize("orientation", STORED_AS)
def test_exif_orientation_is_applied_once(kind, orientation):
    pillow_heif.register_heif_opener()
    exif = Image.Exif()
    exif[274] = orientation
    content = (
        picture(STORED_AS[orientation](RAMP), kind, exif=exif.tobytes(), quality=95)
        if kind != "TIFF"
        else picture(STORED_AS[orientation](RAMP), kind, exif=exif)
    )
    queries = ask({"a": content}, ModelInput(RAMP.shape, True))
    found = np.atleast_3d(queries.parts[0].values[0])[..., 0]
    assert queries.sizes == [RAMP.shape]
    assert np.abs(found - RAMP.astype(int)).mean() < 3


@pytest.mark.parametrize("low, high", [(0, 65536), (291, 695)])
@pytest.mark.parametrize(
    "bands, write",
    [
        ((), picture),
        ((), lambda a: picture(a, "PPM")),
        ((), lambda a: picture(a, "TIFF")),
        ((), lambda a: saved(lambda b: tifffile.imwrite(b, a, byteorder=">"))),
        ((3,), deep_png),
        ((3,), lambda a: b"P6 9 12 65535\n" + a.astype(">u2").tobytes()),
        ((3,), lambda a: saved(lambda b: tifffile.imwrite(b, a))),
        ((3,), lambda a: saved(lambda b: tifffile.imwrite(b, a, byteorder=">"))),
        ((3,), lambda a: saved(lambda b: tifffile.imwrite(b, a, compression="zlib"))),
        ((3,), lambda a: deep_png(np.dstack([a, np.full((12, 9), 65535)]))),
        ((), lambda a: deep_png(np.dstack([a, np.full((12, 9), 65535)]))),
    ],
)
def test_sixteen_bits_are_all_kept(bands, write, low, high):
    values = low + noise(12, 9, *bands, top=high - low, dtype=np.uint16)
    assert_allclose(levels(write(values)) * 257, values, atol=0.05)


def test_eight_bits_saved_as_sixteen_or_as_floats_are_the_same_picture():
    assert_array_equal(levels(picture(GREY.astype(np.uint16) * 257)), GREY, strict=True)
    assert_allclose(levels(picture(GREY / np.float32(255), "TIFF")), GREY, atol=1e-3)


def test_palette_bilevel_and_cmyk():
    image = Image.fromarray(np.array([[0, 1]], np.uint8))
    image.putpalette([200, 10, 20, 0, 0, 255])
    assert levels(picture(image)).tolist() == [[[200, 10, 20], [0, 0, 255]]]
    assert levels(picture(image, transparency=1)).tolist() == [[[200, 10, 20], [255, 255, 255]]]
    assert_array_equal(levels(picture(GREY > 99)), (GREY > 99) * 255)
    cyan = Image.new("CMYK", (8, 8), (255, 0, 0, 0))
    for kind in ("JPEG", "TIFF"):
        assert_allclose(levels(picture(cyan, kind))[0, 0], [0, 255, 255], atol=2)


def test_transparent_pixels_are_white_whatever_lies_under_them():
    rgba = np.array([[[9, 50, 7, 255], [9, 50, 7, 0], [0, 0, 0, 51]]], np.uint8)
    assert levels(picture(rgba)).tolist() == [[[9, 50, 7], [255] * 3, [204] * 3]]
    assert levels(picture(rgba[..., 2:])).tolist() == [[7, 255, 204]]


def test_blank_and_mixed_pictures_share_a_set():
    large = noise(300, 200, 3)
    originals = [np.zeros((5, 5), np.uint8), GREY, large]
    found = read({f"{at}.png": picture(one) for at, one in enumerate(originals)}).samples
    assert found.pictures
    for one, expected in zip(found.values, [*originals[:2], shrink(large, 128)], strict=True):
        assert_array_equal(one, expected)


def test_each_page_of_a_tiff_is_a_sample_but_not_its_thumbnail():
    stack = noise(3, 12, 9)

    def write(buffer):
        with tifffile.TiffWriter(buffer) as tiff:
            for page in stack:
                tiff.write(page)
            tiff.write(stack[0, ::3, ::3], subfiletype=1)

    found = read({"a/s.tif": saved(write), "b/p.png": picture(GREY)})
    assert_array_equal(found.samples.values[:3], stack)
    assert found.labels == ["a", "a", "a", "b"]
    assert found.sources == ["a/s.tif[0]", "a/s.tif[1]", "a/s.tif[2]", "b/p.png"]
    assert "s.tif" in refusal({"s.tif": saved(write)[:-400]})


def test_an_animation_gives_its_first_frame():
    content = picture(GREY, "GIF", save_all=True, append_images=[Image.fromarray(255 - GREY)])
    assert_array_equal(levels(content), GREY)


def test_a_fifty_megapixel_jpeg_is_read_in_little_memory():
    content = picture(Image.fromarray(RAMP).resize((6144, 8192)), "JPEG")
    [found] = read({"a.jpg": content}, memory=20 * 2**20, crop="none").samples.values
    expected = np.asarray(Image.fromarray(RAMP).resize((96, 128)))
    assert np.abs(found - expected.astype(int)).mean() < 1


def test_threads_keep_the_order():
    files = {
        f"{at}.png": picture(noise(*[(200, 200), (9, 9)][at % 3 == 0], seed=at)) for at in range(12)
    }
    alone, shared = (read(files, threads=count, crop="none").samples.values for count in (1, 3))
    for one, other in zip(alone, shared, strict=True):
        assert_array_equal(one, other)


@pytest.mark.parametrize(
    "bad", [b"", b"<html>404</html>", picture(GREY)[:90], picture(RAMP, "JPEG")[:-99]]
)
def test_a_damaged_picture_fails_by_name_unless_skipped(bad):
    files = {"a/1.png": picture(GREY), "a/2.png": bad, "b/1.png": picture(GREY)}
    message = refusal({"set.zip": zipped(files)})
    assert "a/2.png" in message and "skip_damaged" in message
    found = read(files, skip_damaged=True, labels=["x", "y", "z"])
    assert found.labels == ["x", "z"]
    assert [one["source"] for one in found.skipped] == ["a/2.png"]


def test_nan_in_a_float_picture_is_refused():
    assert "a.tif holds NaN" in refusal({"a.tif": picture(np.full((2, 2), np.nan, "f4"), "TIFF")})


def test_too_many_pixels():
    message = refusal({"a.png": picture(RAMP)}, TooLargeError, limits=Limits(max_pixels=3071))
    assert "a.png" in message and "max_pixels" in message


def test_only_small_files_with_sturdy_decoders_are_quick_to_read():
    quick = [picture(RAMP), picture(RAMP, "JPEG"), picture(RAMP, "PPM"), npy_bytes(RAMP), b"1,2\n"]
    heavy = [
        picture(RAMP, "TIFF"),
        picture(np.zeros((2000, 2000), np.uint8)),
        b"\x89PNG",
        b"PK\3\4",
    ]
    for content in quick + heavy:
        assert is_quick_to_read(Upload("a", content)) == (content in quick)
        assert is_quick_to_read(Upload("a.zip", zipped({"a": content}))) == (content in quick)
    assert not is_quick_to_read(Upload("a.zip", zipped({"a.npy": bytes(10**7)})))


def tiff(values, **settings):
    return saved(lambda buffer: tifffile.imwrite(buffer, values, **settings))


PLANES = np.moveaxis(COLOUR, -1, 0)
WIDE = np.uint16(257)


@pytest.mark.parametrize(
    "content, expected",
    [
        (tiff(PLANES * WIDE, photometric="rgb", planarconfig="separate"), COLOUR),
        (tiff(PLANES, photometric="rgb", planarconfig="separate"), COLOUR),
        (tiff(COLOUR * WIDE, tile=(16, 16), compression="zlib", predictor=True), COLOUR),
        (tiff(65535 - GREY * WIDE, photometric="miniswhite"), GREY),
        (tiff(255 - GREY, photometric="miniswhite"), GREY),
        (tiff(GREY.astype("i4")), GREY),
        (tiff(GREY.astype("u4") * 257), GREY),
        (tiff(GREY.astype("u4") * 0x01010101), GREY),
        (tiff(GREY / 255), GREY),
        (tiff(GREY.astype("f2")), GREY),
        (tiff(COLOUR / np.float32(255), photometric="rgb"), COLOUR),
        (tiff(np.dstack([COLOUR, GREY * 0 + 255]) * WIDE, photometric="rgb"), COLOUR),
        (picture(GREY * WIDE, "TIFF", compression="tiff_lzw", strip_size=90), GREY),
        (picture(GREY.astype("f4"), "TIFF", compression="tiff_lzw", tiffinfo={317: 3}), GREY),
        (picture(COLOUR, "JPEG2000"), COLOUR),
        (picture(GREY * WIDE, "JPEG2000", no_jp2=True), GREY),
    ],
    ids=count(),
)
def test_kinds_of_tiff_and_jpeg_2000(content, expected):
    assert_allclose(levels(content), expected, atol=1e-3)


@pytest.mark.parametrize("orientation", STORED_AS)
def test_the_orientation_of_a_deep_tiff(orientation):
    stored = STORED_AS[orientation](GREY) * WIDE
    assert_array_equal(levels(tiff(stored, extratags=[(274, "H", 1, orientation)])), GREY)


def test_a_tiff_of_many_bands_is_refused_with_a_remedy():
    cube = tiff(noise(4, 4, 9, dtype="u2"), photometric="minisblack", planarconfig="contig")
    assert "save it as .npy" in refusal({"cube.tif": cube})


def test_an_avif_with_the_general_brand():
    content = picture(RAMP, "AVIF", quality=95).replace(b"ftypavif", b"ftypmif1")
    assert np.abs(np.atleast_3d(levels(content))[..., 0] - RAMP.astype(int)).mean() < 3


@pytest.mark.parametrize("at", [33, -12], ids=["before the pixels", "after them"])
def test_a_png_with_megabytes_of_metadata(at):
    body = b"iTXtXML:com.adobe.xmp\0\1\0\0\0" + zlib.compress(b"<x/>" * 10**6)
    chunk = struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))
    content = picture(COLOUR)
    assert_array_equal(levels(content[:at] + chunk + content[at:]), COLOUR)


@pytest.mark.parametrize("write", [picture, lambda a: deep_png(a * WIDE), lambda a: tiff(a * WIDE)])
@pytest.mark.parametrize("ink", [0, 255])
def test_strokes_on_a_transparent_ground_are_kept(write, ink):
    drawing = np.dstack([np.full((12, 9, 3), ink, np.uint8), GREY])
    assert_allclose(levels(write(drawing)), GREY if ink else 255 - GREY, atol=0.01)


def test_a_png_is_quick_to_read_only_if_its_one_header_is_small():
    small, large = (raw_png(side, side, 8, 0, bytes(6)) for side in (2, 9000))
    assert is_quick_to_read(Upload("a.png", small))
    for content in (large, small[:33] + large[8:]):
        assert not is_quick_to_read(Upload("a.png", content))
