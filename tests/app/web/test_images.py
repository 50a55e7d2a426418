import io
from base64 import b64decode

import numpy as np
import pytest
from PIL import Image

from drapnet.phantom.files import dicom_bytes

PIXELS = np.random.default_rng(0).integers(-1024, 2000, (1, 60, 100), np.int16)


def picture(response):
    assert response.status_code == 200, response.text
    return np.asarray(Image.open(io.BytesIO(response.content)))


def test_the_pictures_of_a_slice_line_up(client, make_case):
    ann, url = client("junior"), f"/cases/{make_case('CAP', pixels=PIXELS).id}/slices/0"
    assert (
        picture(ann.get(f"{url}/image.png")).shape
        == picture(ann.get(f"{url}/heatmap.png")).shape
        == (60, 100)
    )
    assert picture(ann.get(f"{url}/overlay.png")).shape == (60, 100, 3)
    assert np.array_equal(np.frombuffer(ann.get(f"{url}/pixels").content, "<i2"), PIXELS.ravel())


@pytest.mark.parametrize(("query", "hot_column"), [("", 50), ("?label=COVID-19", 20), ("?label=SPT", 80)])
def test_heat_explains_the_case_or_the_asked_disease_and_is_not_stretched(
    client, make_case, query, hot_column
):
    ann, url = client("junior"), f"/cases/{make_case('CAP', pixels=PIXELS).id}"
    heat = picture(ann.get(f"{url}/slices/0/heatmap.png{query}"))
    assert [heat[30, column] for column in (20, 50, 80)] == [200 * (c == hot_column) for c in (20, 50, 80)]
    [grid] = ann.get(f"{url}/heat{query}").json()
    assert b64decode(grid["grid"])[10 * grid["size"] + hot_column // 5] == 200


@pytest.mark.parametrize("name", ["image.png", "heatmap.png", "overlay.png", "pixels"])
def test_pictures_are_only_for_those_who_may_see_the_case(client, make_case, name):
    url = f"/cases/{make_case().id}/slices"
    assert client().get(f"{url}/0/{name}").status_code == 401
    assert client("service").get(f"{url}/0/{name}").status_code == 404
    assert "0 to 2" in client("admin").get(f"{url}/3/{name}").json()["detail"]


def test_the_masks_of_a_case_come_at_once_and_match_each_slices_own(client, make_case):
    ann, url = client("junior"), f"/cases/{make_case('CAP', pixels=np.zeros((2, 20, 20), np.int16)).id}"
    for index, grid in enumerate(ann.get(f"{url}/masks").json()):
        cells = np.repeat(np.arange(len(grid["runs"])) % 2, grid["runs"]).reshape(grid["size"], -1)
        assert cells.any()
        assert np.array_equal(cells, picture(ann.get(f"{url}/slices/{index}/mask.png")) == 255)
    assert ann.get(f"/cases/{make_case('HC').id}/masks").json() == [None] * 3
    assert client("service").get(f"{url}/masks").status_code == 404


def test_a_blind_reader_gets_the_image_but_no_heat(client, make_case, settings):
    settings.blind_reading = True
    ann, url = client("junior"), f"/cases/{make_case().id}"
    paths = ("slices/0/image.png", "slices/0/heatmap.png", "slices/0/overlay.png", "heat", "masks")
    assert [ann.get(f"{url}/{path}").status_code for path in paths] == [200, 403, 403, 403, 403]


def test_another_method_is_computed_by_a_worker(client, work):
    ris = client("service")
    accepted = ris.post("/predict?wait=0", files={"files": dicom_bytes("COVID-19", size=256)})
    work()
    url = ris.get(accepted.headers["Location"]).json()["cases"][0]["slices"][0]["heatmap_url"]
    assert ris.get(f"{url}?method=Grad-CAM++&wait=0").status_code == 202
    work()
    assert picture(ris.get(f"{url}?method=gradcam%2B%2B&wait=0")).shape == (256, 256)
    assert ris.get(f"{url}?method=unheard-of").status_code == 422
