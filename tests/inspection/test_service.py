"""Inspection on the running service, with DINOv2 itself."""

import io
import zipfile

import numpy as np
import pytest
from PIL import Image

from benchmarks.parts import saved
from tests.inspection.made_up import FAULT, SIZE, fault_mask, textures, with_fault
from tests.shared_data import shared_dinov2

GOOD, OTHERS = textures(8, 0), textures(4, 1)


@pytest.fixture(scope="module")
def upload():
    """In MVTec's layout."""
    files = {f"train/good/{at}.png": one for at, one in enumerate(GOOD)}
    for at, one in enumerate(OTHERS):
        files |= {f"test/good/{at}.png": one, f"test/pit/{at}.png": with_fault(one)}
        files[f"ground_truth/pit/{at}_mask.png"] = 255 * fault_mask()
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, levels in files.items():
            archive.writestr(name, saved(levels))
    return "parts.zip", file.getvalue()


@pytest.fixture(scope="module")
def ask(service, upload):
    shared_dinov2()
    report = service.train("inspected", [upload])["report"]
    assert report["params"]["features"] == "photo"

    def post(route, *files):
        parts = [("files", file) for file in files]
        return (
            service.client.post(f"{route}?model=inspected", files=parts).raise_for_status().json()
        )

    return post


def test_regions_and_the_map_lie_in_the_upright_picture(ask):
    exif, file = Image.Exif(), io.BytesIO()
    exif[0x0112] = 6  # to be turned clockwise
    Image.fromarray(np.rot90(with_fault(OTHERS[0]))).save(file, "PNG", exif=exif)
    faulty = ("faulty.png", file.getvalue())
    good, flagged = ask("/predict", ("good.png", saved(GOOD[0])), faulty)["predictions"]
    assert not good["is_anomaly"] and not good.get("regions")
    box, (top, left, height, width) = flagged["regions"][0], FAULT
    assert box["left"] <= left + 1 and left + width - 1 <= box["left"] + box["width"] < left + 25
    assert box["top"] <= top + 1 and top + height - 1 <= box["top"] + box["height"] < top + 25

    explained = ask("/explain", faulty)
    importance = np.array(explained["importance"])
    assert importance.shape == SIZE and fault_mask().flat[importance.argmax()]
    assert explained["prediction"]["regions"] == flagged["regions"]


def test_masks_give_a_pixel_auc(ask, upload, service):
    metrics = ask("/evaluate", upload)
    assert metrics["auc"] == metrics["detection_rate"] == 1
    assert metrics["pixel_auc"] > 0.98
    report = service.client.get("/models/inspected").json()["report"]
    assert report["test"]["pixel_auc"] == pytest.approx(metrics["pixel_auc"])
    assert not report["skipped"]


def test_numbers_of_a_picture_get_its_answer(ask, service):
    faulty = with_fault(OTHERS[1])
    (wanted,) = ask("/predict", ("faulty.png", saved(faulty)))["predictions"]
    (found,) = service.predict("inspected", faulty[None])
    assert found["anomaly_score"] == pytest.approx(wanted["anomaly_score"])
    assert found["regions"] == wanted["regions"]


def test_offline_the_report_gives_the_remedy(start_service, tmp_path, upload):
    service = start_service(env={"HF_HOME": str(tmp_path / "empty"), "HF_HUB_OFFLINE": "1"})
    report = service.train("parts", [upload])["report"]
    assert report["params"]["features"] == "gradients"
    assert any("tensormachines networks" in warning for warning in report["warnings"])
