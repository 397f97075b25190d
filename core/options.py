"""What a user may fix about a training run. Whatever is None is chosen from the data."""

from dataclasses import dataclass
from typing import Literal

from tensormachines.core.errors import OptionError
from tensormachines.core.samples import Label

Algorithm = Literal["auto", "lls-tstm", "nls-tstm", "tstm", "stm", "ocstm", "residual"]

ONE_CLASS_ALGORITHMS = ("ocstm", "residual")

_TWIN = {"rank", "c", "c1", "c2", "ridge", "tol", "max_iter", "multiclass"}
_APPLICABLE: dict[str, set[str]] = {
    "lls-tstm": _TWIN,
    "nls-tstm": _TWIN | {"sigma"},
    "tstm": _TWIN | {"sigma"},
    "stm": {"rank", "c", "sigma", "tol", "max_iter", "multiclass"},
    "ocstm": {"rank", "nu", "sigma", "tol", "max_iter", "normal"},
    "residual": {"sigma", "ridge", "normal"},
}
_FIXED_KERNEL = {"lls-tstm": "linear", "nls-tstm": "rbf"}


@dataclass(frozen=True)
class Options:
    algorithm: Algorithm = "auto"
    rank: int | Literal["full", "auto"] | None = None
    features: Literal["auto", "raw", "gradients"] = "auto"
    shape: tuple[int, ...] | None = None
    kernel: Literal["linear", "rbf"] | None = None
    sigma: float | None = None
    c: float | None = None
    c1: float | None = None
    c2: float | None = None
    nu: float | None = None
    ridge: float | None = None
    tol: float | None = None
    max_iter: int | None = None
    multiclass: Literal["ovr", "ovo"] | None = None
    seed: int = 0
    normal: Label | None = None
    false_alarm_rate: float = 0.05

    def __post_init__(self) -> None:
        if self.algorithm != "auto":
            self.check_applies_to(self.algorithm)

    def check_applies_to(self, algorithm: str) -> None:
        for name in sorted(set().union(*_APPLICABLE.values()) - _APPLICABLE[algorithm]):
            if getattr(self, name) is not None:
                users = ", ".join(key for key, names in _APPLICABLE.items() if name in names)
                raise OptionError(
                    f"`{name}` does not apply to {algorithm}: leave it out, or use one of {users}."
                )
        if self.kernel not in (None, _FIXED_KERNEL.get(algorithm, self.kernel)):
            raise OptionError(
                f"`kernel={self.kernel}` does not apply to {algorithm}: lls-tstm is the linear "
                "machine and nls-tstm its rbf form."
            )
