"""DINOv2's graph on small random weights, against the same network written in numpy."""

import numpy as np
import pytest
from safetensors.numpy import save_file
from scipy.special import erf, softmax

from tensormachines.app.networks import dinov2
from tensormachines.app.networks.building import quantised
from tensormachines.app.networks.runtime import session_of

WIDTH, HEADS, GRID, LAYERS = 48, 6, 5, 3


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    rng = np.random.default_rng(0)
    shapes = {"embeddings.patch_embeddings.projection": (WIDTH, 3, 14, 14), "layernorm": (WIDTH,)}
    made = {
        "embeddings.cls_token": rng.normal(size=(1, 1, WIDTH)),
        "embeddings.position_embeddings": rng.normal(size=(1, 1 + GRID**2, WIDTH)),
    }
    for at in (f"encoder.layer.{layer}" for layer in range(LAYERS)):
        square = ("attention.query", "attention.key", "attention.value", "output.dense")
        shapes |= {f"{at}.attention.{name}": (WIDTH, WIDTH) for name in square}
        shapes |= {f"{at}.mlp.fc1": (4 * WIDTH, WIDTH), f"{at}.mlp.fc2": (WIDTH, 4 * WIDTH)}
        shapes |= {f"{at}.norm{number}": (WIDTH,) for number in (1, 2)}
        made |= {f"{at}.layer_scale{number}.lambda1": rng.random(WIDTH) for number in (1, 2)}
    for name, shape in shapes.items():
        made[f"{name}.weight"] = rng.normal(size=shape) / np.sqrt(np.prod(shape[1:]))
        made[f"{name}.bias"] = rng.normal(0, 0.1, shape[0])
    path = tmp_path_factory.mktemp("dinov2") / "model.safetensors"
    save_file({name: value.astype(np.float32) for name, value in made.items()}, path)
    return path, made


def bicubic(count):
    """torch's weights: Keys' kernel with a = -0.75, pixel centres, edges repeated."""
    matrix = np.zeros((count, GRID))
    for row, place in enumerate((np.arange(count) + 0.5) * GRID / count - 0.5):
        for tap in np.floor(place).astype(int) + np.arange(-1, 3):
            x = abs(place - tap)
            near, far = 1.25 * x**3 - 2.25 * x**2 + 1, -0.75 * (x**3 - 5 * x**2 + 8 * x - 4)
            matrix[row, np.clip(tap, 0, GRID - 1)] += near if x <= 1 else far
    return matrix


def in_numpy(made, picture):
    def linear(x, name):
        weight = made[f"{name}.weight"]
        return x @ weight.reshape(len(weight), -1).T + made[f"{name}.bias"]

    def norm(x, name):
        x = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-6)
        return x * made[f"{name}.weight"] + made[f"{name}.bias"]

    rows, columns = (side // 14 for side in picture.shape[:2])
    levels = (picture / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    patches = levels.reshape(rows, 14, columns, 14, 3).transpose(0, 2, 4, 1, 3)
    first, grid = np.split(made["embeddings.position_embeddings"][0], [1])
    grid = np.einsum(
        "ar,bc,rcf->abf", bicubic(rows), bicubic(columns), grid.reshape(GRID, GRID, -1)
    )
    x = linear(patches.reshape(rows * columns, -1), "embeddings.patch_embeddings.projection")
    x = np.vstack([made["embeddings.cls_token"][0] + first, x + grid.reshape(x.shape)])
    for at in (f"encoder.layer.{layer}" for layer in range(LAYERS)):
        query, key, value = (
            linear(norm(x, f"{at}.norm1"), f"{at}.attention.attention.{name}")
            .reshape(len(x), HEADS, -1)
            .swapaxes(0, 1)
            for name in ("query", "key", "value")
        )
        mixed = (softmax(query @ key.mT / np.sqrt(WIDTH / HEADS), 2) @ value).swapaxes(0, 1)
        mixed = linear(mixed.reshape(x.shape), f"{at}.attention.output.dense")
        x = x + mixed * made[f"{at}.layer_scale1.lambda1"]
        hidden = linear(norm(x, f"{at}.norm2"), f"{at}.mlp.fc1")
        hidden = linear(hidden * (1 + erf(hidden / np.sqrt(2))) / 2, f"{at}.mlp.fc2")
        x = x + hidden * made[f"{at}.layer_scale2.lambda1"]
        yield norm(x, "layernorm")


@pytest.mark.parametrize("grid", [(GRID, GRID), (2, 9), (7, 3)])
@pytest.mark.parametrize(("int8", "tolerance"), [(False, 1e-4), (True, 0.04)])
def test_the_graph_is_the_network_at_any_proportions(weights, grid, int8, tolerance):
    path, made = weights
    picture = np.random.default_rng(1).integers(256, size=(14 * grid[0], 14 * grid[1], 3))
    session = session_of(dinov2.build(path, (1, 3), int8=int8).SerializeToString())
    (found,) = session.run(None, {"picture": picture.astype(np.uint8)})
    wanted = np.stack(list(in_numpy(made, picture)))[[0, 2]]
    assert np.linalg.norm(found - wanted) < tolerance * np.linalg.norm(wanted)


def test_several_threads_give_the_same_answer(weights):
    graph = dinov2.build(weights[0], (LAYERS,)).SerializeToString()
    picture = np.random.default_rng(1).integers(256, size=(280, 224, 3), dtype=np.uint8)
    one, several = (session_of(graph, way).run(None, {"picture": picture}) for way in (False, True))
    np.testing.assert_array_equal(one, several)


def test_no_pair_of_products_can_saturate_sixteen_bits():
    weight = np.random.default_rng(0).standard_t(3, (500, 64)).astype(np.float32)
    weight[0], weight[1] = 0, 1
    levels, scale = quantised(weight)
    pairs = levels.T.astype(int).reshape(len(weight), -1, 2)
    for inputs in ((255, 255), (255, 0), (0, 255)):
        assert np.abs(pairs @ inputs).max() < 2**15
    assert (np.abs(levels * scale - weight.T) <= 0.501 * scale).all()
