import numpy as np
import pytest
from tritonclient.http import InferenceServerClient, InferInput, InferRequestedOutput
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

from tests.serving.planted import encoded, stripes

PICTURES, LABELS = stripes(2, seed=1)


@pytest.fixture
def triton(service):
    with InferenceServerClient(service.url.removeprefix("http://"), network_timeout=120) as client:
        yield client


def tensor(values, binary=True):
    empty = InferInput("samples", list(values.shape), np_to_triton_dtype(values.dtype))
    return [empty.set_data_from_numpy(values, binary_data=binary)]


def texts(values):
    return [value.decode() if isinstance(value, bytes) else value for value in values]


def test_health_and_metadata(triton, striped):
    assert triton.is_server_live()
    assert triton.is_server_ready()
    assert "binary_tensor_data" in triton.get_server_metadata()["extensions"]
    assert triton.is_model_ready(striped)
    assert triton.is_model_ready(striped, "1")
    assert not triton.is_model_ready(striped, "2")
    metadata = triton.get_model_metadata(striped)
    assert metadata["versions"] == ["1"]
    assert metadata["inputs"][0]["shape"] == [-1, 24, 20]
    assert {"name": "label", "datatype": "BYTES", "shape": [-1]} in metadata["outputs"]


@pytest.mark.parametrize("binary", [True, False])
@pytest.mark.parametrize("dtype", ["uint8", "int64", "float16", "float32", "float64"])
def test_infer_gives_the_answers_of_predict(service, triton, striped, binary, dtype):
    names = ("label", "probability", "anomaly_score", "is_anomaly")
    outputs = [InferRequestedOutput(name, binary_data=binary) for name in names]
    inputs = tensor(PICTURES.astype(dtype), binary)
    result = triton.infer(striped, inputs, model_version="1", outputs=outputs, request_id="42")
    assert result.get_response()["id"] == "42"
    assert ("data" in result.get_output("label")) != binary
    assert texts(result.as_numpy("label")) == LABELS
    answers = service.predict(striped, PICTURES)
    for name in names[1:]:
        expected = [answer[name] for answer in answers]
        assert result.as_numpy(name).tolist() == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("binary", "compression"), [(True, None), (False, None), (True, "gzip"), (False, "deflate")]
)
def test_large_and_compressed_requests(triton, striped, binary, compression):
    many = np.tile(PICTURES, (200, 1, 1)).astype(np.float64)
    result = triton.infer(striped, tensor(many, binary), request_compression_algorithm=compression)
    assert texts(result.as_numpy("label")) == LABELS * 200


def test_numeric_labels_stay_numbers_and_one_class_models_have_none(service, triton, across):
    service.train("numbered", stripes(4, seed=0)[0], np.repeat([3, 5, 7], 4))
    assert triton.infer("numbered", tensor(PICTURES)).as_numpy("label").tolist() == [
        3,
        3,
        5,
        5,
        7,
        7,
    ]
    result = triton.infer(across, tensor(PICTURES[2:]))
    assert result.as_numpy("label") is None
    assert result.as_numpy("is_anomaly").all()


def test_a_bytes_tensor_holds_picture_files(triton, cropping, portrait):
    files = np.array([encoded(np.zeros_like(portrait)), encoded(portrait)], dtype=object)
    result = triton.infer(cropping, tensor(files))
    assert result.as_numpy("index").tolist() == [1]
    assert result.as_numpy("box").shape == (1, 4)
    assert "samples[0]" in result.get_response()["parameters"]["no_face"]


def test_errors_reach_the_client_as_its_own_exceptions(triton, striped):
    with pytest.raises(InferenceServerException, match=r"^\[404\] There is no model"):
        triton.infer("absent", tensor(PICTURES))
    with pytest.raises(InferenceServerException, match=r"^\[422\].*24"):
        triton.infer(striped, tensor(np.ones((2, 7))))
    with pytest.raises(InferenceServerException, match=r"^\[422\] There is no output `age`"):
        triton.infer(striped, tensor(PICTURES), outputs=[InferRequestedOutput("age")])


@pytest.mark.parametrize(
    "change",
    [
        {"data": [1, 2]},
        {"data": None},
        {"data": ["a"] * 480},
        {"shape": [-1, 480]},
        {"datatype": "BYTES"},
        {"datatype": "FP8"},
        {"parameters": {"binary_data_size": 1920}},
    ],
)
def test_a_tensor_that_disagrees_with_itself_is_refused(service, striped, change):
    good = {"name": "x", "datatype": "FP32", "shape": [1, 24, 20], "data": [1] * 480}
    response = service.client.post(f"/v2/models/{striped}/infer", json={"inputs": [good | change]})
    assert response.status_code == 422
    assert "input" in response.json()["error"]
