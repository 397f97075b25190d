import pytest

from tests.product.examples import write_examples


@pytest.fixture
def folder(tmp_path):
    return write_examples(tmp_path / "examples")
