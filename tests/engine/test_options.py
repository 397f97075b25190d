"""Options are declared once, and every way in agrees on them."""

from dataclasses import fields

import numpy as np
import pytest
from pydantic import ValidationError

from tensormachines import AutoTSM
from tensormachines.app.schemas.train_fields import TrainFields
from tensormachines.core.errors import OptionError
from tensormachines.core.options import Options


def test_the_request_and_the_estimator_have_every_option_with_its_default():
    defaults = {option.name: option.default for option in fields(Options)}
    assert defaults.items() <= TrainFields().model_dump().items()
    assert defaults.items() <= AutoTSM().get_params().items()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("algorithm", "svm"),
        ("rank", 0),
        ("rank", 1.5),
        ("shape", (4, 0)),
        ("shape", ()),
        ("sigma", float("nan")),
        ("nu", 1.1),
        ("max_iter", 2.5),
        ("seed", -1),
        ("false_alarm_rate", 1),
    ],
)
def test_python_and_http_refuse_the_same_values(name, value):
    with pytest.raises(OptionError, match=f"`{name}` must be"):
        Options(**{name: value})
    with pytest.raises(ValidationError, match=name):
        TrainFields(**{name: value})


def test_options_take_numpy_numbers_and_a_shape_from_json():
    given = TrainFields(shape="28x23", algorithm="LLS_TSTM", rank="2").options()
    assert Options(**given) == Options("lls-tstm", shape=(28, 23), rank=np.int64(2))
