import pytest
import rasterio

from fdnet_d2 import Detector, FDNetError
from tests.rasters.geotiffs import write_raster
from tests.scenes.fakes import BlobDetector, sea_with


@pytest.fixture
def model():
    return BlobDetector(tile=512, gsd_range=(0.5, 10), sensor="optical")


def scene(folder, metres):
    place = {"crs": "EPSG:32631", "transform": rasterio.Affine(metres, 0, 5e5, 0, -metres, 6e6)}
    return write_raster(folder / "scene.tif", sea_with([(40, 40, 80, 60)], 200, 200), **place)


@pytest.mark.parametrize(
    ("metres", "side", "warned"), [(0.125, 50, 0), (0.45, 200, 0), (10, 200, 0), (30, 200, 1)]
)
def test_a_fine_scene_is_resampled_and_a_coarse_one_is_warned_of(
    model, tmp_path, caplog, metres, side, warned
):
    assert Detector(model).detect(scene(tmp_path, metres)).boxes.tolist() == [[40, 40, 80, 60]]
    assert model.shapes == [(side, side)]
    assert caplog.text.count("suits optical scenes of 0.5 to 10 m a pixel") == warned


def test_a_scene_too_coarse_for_a_ship_is_refused(model, tmp_path):
    with pytest.raises(FDNetError, match=r"scene\.tif has 300 m a pixel.*too small"):
        Detector(model).detect(scene(tmp_path, 300))


@pytest.mark.parametrize(("band", "warned"), [("Sigma0_VV", True), ("shh, panchromatic", False)])
def test_an_optical_model_says_when_it_is_given_radar(model, tmp_path, caplog, band, warned):
    with rasterio.open(path := scene(tmp_path, 5), "r+") as dataset:
        dataset.descriptions = [band]
    Detector(model).detect(path)
    assert ("--model sar" in caplog.text) == warned
