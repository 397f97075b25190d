"""The API's fields and messages in users' words."""

import pytest

from tensormachines.app.schemas.samples import AdditionFields
from tensormachines.app.schemas.train_fields import TrainFields

MESSAGES = {
    "a.csv has the sheets A, B: name one with `sheet`. Then retry.": (
        "a.csv has the sheets A, B: name one with “Sheet”. Then retry.",
        "a.csv has the sheets A, B. Then retry.",
    ),
    "Rank 1 is too low. Leave `rank` out, or give `rank=full`.": (
        "Rank 1 is too low. Leave “Rank” out, or give “Rank: full”.",
        "Rank 1 is too low.",
    ),
    "The queue is full: raise the setting `max_queue`.": (
        "The queue is full: raise the setting max_queue.",
    )
    * 2,
    "There is no model 'a': GET /models lists those there are.": ("There is no model 'a'.",) * 2,
}


@pytest.fixture
def page(console):
    console.open()
    return console.page


def test_every_field_has_a_control(page):
    names = {*TrainFields.model_fields, *AdditionFields.model_fields} - {"name", "wait"}
    lacking = """async names => {
        const {hasControl} = await import("./console/ui/fields.js");
        return names.filter(name => !hasControl(name));
    }"""
    assert page.evaluate(lacking, sorted(names)) == []


def test_messages_with_and_without_their_remedy(page):
    reworded = """async messages => {
        const {plainWords, withoutRemedy} = await import("./console/ui/wording.js");
        const text = message => plainWords(message).map(part => part.textContent ?? part).join("");
        return messages.map(message => [text(message), text(withoutRemedy(message))]);
    }"""
    assert page.evaluate(reworded, list(MESSAGES)) == list(map(list, MESSAGES.values()))
