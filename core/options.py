"""What a user may fix about a training run. Whatever is None is chosen from the data."""

from dataclasses import dataclass
from typing import Literal, get_args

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
_CHOICES: dict[str, tuple[str | None, ...]] = {
    "algorithm": get_args(Algorithm),
    "features": ("auto", "raw", "gradients"),
    "kernel": (None, "linear", "rbf"),
    "multiclass": (None, "ovr", "ovo"),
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
        for name, values in _CHOICES.items():
            if getattr(self, name) not in values:
                known = ", ".join(value for value in values if value)
                raise OptionError(f"`{name}` must be one of {known}.")
        for name in ("sigma", "c", "c1", "c2", "ridge", "tol", "max_iter", "nu"):
            most = 1 if name == "nu" else 1e12
            if (value := getattr(self, name)) is not None and not 1e-12 <= value <= most:
                raise OptionError(f"`{name}` must be above 0 and at most {most:g}.")
        if self.rank not in (None, "full", "auto") and not (
            isinstance(self.rank, int) and self.rank > 0
        ):
            raise OptionError("`rank` must be a positive whole number, full or auto.")
        if self.shape is not None and not (self.shape and min(self.shape) > 0):
            raise OptionError("`shape` must be made of positive sizes, such as 28x23.")
        if not 0 < self.false_alarm_rate < 1:
            raise OptionError("`false_alarm_rate` must lie between 0 and 1.")
        if self.sigma is not None and self.kernel_of(self.algorithm) == "linear":
            raise OptionError("`sigma` does not apply to a linear machine: it needs `kernel=rbf`.")
        if self.algorithm != "auto":
            self.check_applies_to(self.algorithm)

    def kernel_of(self, algorithm: str) -> str | None:
        """None where it is left to be chosen."""
        linear = algorithm in ("lls-tstm", "tstm", "stm")
        return self.kernel or (None if algorithm == "auto" else "linear" if linear else "rbf")

    def rank_of(self) -> int | Literal["full", "auto"]:
        return self.rank or ("auto" if self.algorithm == "auto" else 1)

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
