import pytest
from pydantic import ValidationError

from tensormachines.app.settings import Settings


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("max_array_bytes", "4GiB", 4 * 2**30),
        ("max_unpacked_bytes", "4GiB", 4 * 2**30),
        ("port", "tcp://10.96.0.7:80", 8000),
        ("port", "81", 81),
        ("root_path", "ml/models/", "/ml/models"),
        ("root_path", "/", ""),
        ("cors_origins", "https://A.example:443/, http://b:81", "https://a.example,http://b:81"),
    ],
)
def test_settings_are_read_as_people_and_platforms_write_them(monkeypatch, name, text, value):
    monkeypatch.setenv(f"TENSORMACHINES_{name.upper()}", text)
    assert getattr(Settings(), name) == value


@pytest.mark.parametrize(
    "given",
    [{"cors_origins": "a.example"}, {"root_path": '/a"b'}, {"max_array_bytes": 0}, {"port": "x"}],
    ids=str,
)
def test_a_setting_that_cannot_work_is_refused(given):
    with pytest.raises(ValidationError, match=next(iter(given))):
        Settings(**given)
