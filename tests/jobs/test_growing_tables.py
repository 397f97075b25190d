"""Tables that gain rows and categories after their model was made."""

import numpy as np
import pytest

from tests.jobs.helpers import add, change, ids_of, listed, post, stored_bytes


def table(towns, name="t.csv", seed=0):
    sizes = np.random.default_rng(seed).normal(size=(len(towns), 2)).round(3)
    rows = "".join(f"{w},{town},{h}\n" for (w, h), town in zip(sizes, towns, strict=True))
    return [(name, f"w,town,h\n{rows}".encode())]


def towns_of(service, name, **filters):
    return [one["values"]["town"] for one in listed(service, name, **filters)]


def scores(service, name, *towns):
    records = [{"w": 0, "town": town, "h": 0} for town in towns]
    answer = service.client.post(f"/predict?model={name}", json={"samples": records})
    return [one["anomaly_score"] for one in answer.json()["predictions"]]


def test_only_the_appended_rows_of_a_table_are_added(own):
    towns = ["Ayr", "Bath"] * 10
    own.train("log", table(towns), label_column="none")
    change(own, "DELETE", "log/samples/20")
    assert add(own, "log", table([*towns, "Ayr"]))["samples"] == {"added": 2, "already_held": 19}
    longer = table([*towns, "Ayr", "Cork"], "copy.csv")
    assert add(own, "log", longer)["samples"] == {"added": 1, "already_held": 21}
    assert add(own, "log", longer)["samples"] == {"already_held": 22}
    assert add(own, "log", table(towns, seed=1))["samples"] == {"added": 20}


def test_a_first_row_that_is_equal_by_chance_is_added(own):
    own.train("chance", table(["Ayr", "Bath"] * 5, seed=1), label_column="none")
    add(own, "chance", table(["Ayr"]))
    assert add(own, "chance", table(["Ayr", "Bath"]))["samples"] == {"added": 2}


def test_an_added_category_is_learned_as_in_a_whole_table(own):
    first, second = table(["Ayr", "Bath"] * 20), table(["Cork"] * 20, "u.csv", 1)
    own.train("grown", first, label_column="none")
    add(own, "grown", second)
    own.train("whole", first + second, label_column="none")
    cork, unknown = scores(own, "grown", "Cork", "Derry")
    assert [cork, unknown] == pytest.approx(scores(own, "whole", "Cork", "Derry"))
    assert unknown > cork
    assert towns_of(own, "grown") == towns_of(own, "whole")

    exported = own.client.get("/models/grown/export?samples=true").content
    assert post(own, "/models/moved/import?wait=true", [("m.zip", exported)]).is_success
    add(own, "moved", table(["Ely"], "v.csv", 2))
    assert towns_of(own, "moved") == [*towns_of(own, "whole"), "Ely"]


def test_categories_stay_apart_across_a_rollback_and_are_erased(own):
    own.train("forked", table(["Ayr", "Bath"] * 5), label_column="none")
    add(own, "forked", table(["Quetzalcoatl"], seed=1))
    change(own, "PUT", "forked/current", version=1)
    assert add(own, "forked", table(["Derry"], seed=1))["samples"] == {"added": 1}
    [left_out] = ids_of(own, "forked", in_use=False)
    change(own, "PATCH", f"forked/samples/{left_out}", in_use=True)
    assert towns_of(own, "forked")[-3:] == ["Bath", "Quetzalcoatl", "Derry"]

    change(own, "PATCH", f"forked/samples/{left_out}", in_use=False)
    change(own, "PUT", "forked/current", version=3)
    change(own, "DELETE", f"forked/samples/{left_out}")
    assert b"Quetzalcoatl" not in stored_bytes(own.store)
    assert towns_of(own, "forked")[-2:] == ["Bath", "Derry"]
