import rasterio
import rasterio.shutil

from fdnet_d2 import Detector
from fdnet_d2.scenes.finding import find_scenes
from tests.rasters.geotiffs import UTM, write_raster
from tests.scenes.fakes import BlobDetector, sea_with

SEA = sea_with([(10, 10, 30, 20)], 64, 64)


def test_linked_folders_are_entered_once_and_a_vrt_stands_for_its_parts(tmp_path):
    archive, elsewhere = tmp_path / "archive", tmp_path / "elsewhere"
    archive.mkdir(), elsewhere.mkdir()
    write_raster(elsewhere / "a.tif", SEA, **UTM)
    part = write_raster(archive / "part.tif", SEA, **UTM)
    rasterio.shutil.copy(part, archive / "whole.vrt", driver="VRT")
    (archive / "link").symlink_to(elsewhere)
    (elsewhere / "loop").symlink_to(archive)
    assert find_scenes([archive]) == [str(archive / "link/a.tif"), str(archive / "whole.vrt")]


def test_bad_metadata_stops_only_its_own_scene(tmp_path):
    for name, place in {"good": UTM, "rpcs": {}, "names": UTM}.items():
        write_raster(tmp_path / f"{name}.tif", SEA, **place)
    rpcs = b'<Metadata domain="RPC"><MDI key="LINE_OFF">1</MDI></Metadata>'
    names = b'<PAMRasterBand band="1"><Description>gr\xfcn</Description></PAMRasterBand>'
    for name, content in (("good", rpcs), ("rpcs", rpcs), ("names", names)):
        (tmp_path / f"{name}.tif.aux.xml").write_bytes(b"<PAMDataset>%s</PAMDataset>" % content)
    result = Detector(BlobDetector()).detect_to_file(tmp_path, tmp_path / "ships.csv")
    assert [ships.image for ships in result.scenes] == [str(tmp_path / "good.tif")]
    assert len(result.failures) == 2


def test_a_products_ships_are_searched_for_once(tmp_path):
    wanted = [
        "S1A.SAFE/measurement/s1a-iw-grd-vv-001.tiff",
        "S2A.SAFE/GRANULE/L2A/IMG_DATA/R10m/T31_TCI_10m.jp2",
        "alone_VH.tif",
        "planet_AnalyticMS.tif",
        "rtc_VV.tif",
        "s1a-iw-grd-vv-20210101t05-001.tiff",
        "s1a-iw-grd-vv-20210113t05-001.tiff",
    ]
    others = [
        "S1A.SAFE/measurement/s1a-iw-grd-vh-002.tiff",
        "S1A.SAFE/preview/quick-look.png",
        "S2A.SAFE/GRANULE/L2A/IMG_DATA/R10m/T31_B02_10m.jp2",
        "S2A.SAFE/GRANULE/L2A/IMG_DATA/R20m/T31_TCI_20m.jp2",
        "planet_udm2.tif",
        "rtc_VH.tif",
        "rtc_HH.tif",
        "s1a-iw-grd-vh-20210101t05-002.tiff",
    ]
    for name in wanted + others:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert find_scenes([tmp_path]) == [str(tmp_path / name) for name in wanted]
    coarse = tmp_path / "S2A.SAFE/GRANULE/L2A/IMG_DATA/R20m"
    assert find_scenes([coarse]) == [str(coarse / "T31_TCI_20m.jp2")]
