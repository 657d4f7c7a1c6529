import struct
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from fdnet_d2.errors import FDNetError
from fdnet_d2.rasters import image_header, open_scene, read_image, tile_grid
from tests.rasters.geotiffs import harbour


@pytest.mark.parametrize(
    ("suffix", "mode"),
    [(".jpg", mode) for mode in ("RGB", "L", "CMYK")]
    + [(".png", mode) for mode in ("RGB", "L", "P", "RGBA", "LA", "1")]
    + [(".bmp", "RGB"), (".tif", "RGB"), (".tif", "P"), (".webp", "RGB"), (".JPEG", "RGB")],
)
def test_training_and_detection_get_the_pixels_that_pillow_shows(tmp_path, suffix, mode):
    path = tmp_path / f"ship é{suffix}"
    Image.fromarray(harbour()).convert(mode).save(path)
    image = read_image(path)
    with open_scene(path) as scene:
        assert np.array_equal(scene.read(13, 7, 100, 90), image[7:97, 13:113])
    assert image_header(path)[:2] == (120, 160)
    assert image.flags.writeable and image.flags.c_contiguous
    shown = np.asarray(Image.open(path).convert("RGB"), int)
    assert np.abs(image - shown).max() <= (mode == "CMYK")


def test_exif_rotation_is_not_applied(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(harbour()).save(tmp_path / "a.jpg", exif=exif)
    assert (
        read_image(tmp_path / "a.jpg").shape[:2]
        == image_header(tmp_path / "a.jpg")[:2]
        == (120, 160)
    )
    assert image_header(tmp_path / "a.jpg").exif_orientation == 6
    (tmp_path / "b.jpg").write_bytes((tmp_path / "a.jpg").read_bytes() + b"camera notes")
    assert image_header(tmp_path / "b.jpg") == (120, 160, 6)


def test_bytes_after_a_jpeg_are_harmless(tmp_path):
    path = tmp_path / "a.jpg"
    Image.fromarray(harbour()).save(path)
    clean = read_image(path)
    path.write_bytes(path.read_bytes() + b"camera notes")
    assert np.array_equal(read_image(path), clean)
    assert image_header(path)[:2] == (120, 160)


@pytest.mark.parametrize("read", [read_image, image_header])
@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".bmp"])
@pytest.mark.parametrize("kept", [0, 0.01, 0.6, None])
def test_a_missing_or_truncated_file_is_named(tmp_path, read, suffix, kept):
    path = tmp_path / f"cut{suffix}"
    if kept is not None:
        Image.fromarray(harbour()).save(path)
        path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    with pytest.raises(FDNetError, match=path.name):
        read(path)


@pytest.mark.parametrize("read", [read_image, image_header])
def test_an_absurd_header_is_refused(tmp_path, read):
    path = tmp_path / "huge.png"
    Image.fromarray(harbour()).save(path)
    data = path.read_bytes()
    header = b"IHDR" + struct.pack(">II", 900_000, 900_000) + data[24:29]
    path.write_bytes(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])
    with pytest.raises(FDNetError, match="limit is 500,000 px a side"):
        read(path)


@given(st.integers(1, 300), st.integers(1, 300), st.integers(20, 120), st.integers(0, 15))
def test_tiles_cover_the_image_and_stay_inside(height, width, tile, overlap):
    seen = np.zeros((height, width), bool)
    for x, y, w, h in tile_grid(height, width, tile, overlap):
        assert seen[y : y + h, x : x + w].shape == (min(tile, height), min(tile, width))
        seen[y : y + h, x : x + w] = True
    assert seen.all()


def test_an_overlap_as_large_as_the_tile_is_refused():
    with pytest.raises(FDNetError, match="overlap"):
        tile_grid(100, 100, 50, 50)
