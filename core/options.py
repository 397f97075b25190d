"""What a user may fix about a training run. Whatever is None is chosen from the data.

Each option is declared here alone. The fields of POST /train, the flags of the command line and
the parameters of AutoTSM take their names, types, bounds, defaults and descriptions from it.
"""

from dataclasses import KW_ONLY, dataclass, field, fields
from typing import Annotated, Any, Literal, get_args

from annotated_types import Interval, Len

from tensormachines.core.constraints import check_value
from tensormachines.core.errors import OptionError
from tensormachines.core.samples import Label

Algorithm = Literal["auto", "lls-tstm", "nls-tstm", "tstm", "stm", "ocstm", "residual"]
Multiclass = Literal["ovr", "ovo"]
# Wide enough for any use, and narrow enough that squares and inverses stay finite.
Positive = Annotated[float, Interval(ge=1e-12, le=1e12)]
Rate = Annotated[float, Interval(gt=0, lt=1)]
Size = Annotated[int, Interval(ge=1, le=65_536)]
Shape = Annotated[tuple[Size, ...], Len(1, 8)]

FALSE_ALARM_RATE, PEOPLE_STRANGER_RATE = 0.05, 0.01
ONE_CLASS_ALGORITHMS = ("ocstm", "residual")
_TWINS = ("lls-tstm", "nls-tstm", "tstm")
_CLASSIFIERS = (*_TWINS, "stm")
_ALTERNATING = (*_CLASSIFIERS, "ocstm")
_FIXED_KERNEL = {"lls-tstm": "linear", "nls-tstm": "rbf"}


def _option(description: str, algorithms: tuple[str, ...] = get_args(Algorithm)) -> dict[str, Any]:
    """algorithms: those that obey the option. The others refuse it."""
    return {"description": description, "algorithms": algorithms}


@dataclass(repr=False, eq=False)
class OptionFields:
    """The options, unchecked."""

    algorithm: Algorithm = field(
        default="auto",
        metadata=_option(
            "The machine, in any letter case, with `-` or `_`. `ocstm` and `residual` are "
            "one-class. `auto` chooses, and is one-class where there are no labels or one label."
        ),
    )
    _: KW_ONLY
    rank: Size | Literal["full", "auto"] | None = field(
        default=None,
        metadata=_option(
            "The rank of each plane: a number, `full` or `auto`. Left out: chosen for `auto`; "
            "for a named algorithm, the lowest that validates about as well as any.",
            _ALTERNATING,
        ),
    )
    features: Literal["auto", "raw", "gradients", "face", "photo", "photo+gradients"] = field(
        default="auto",
        metadata=_option(
            "What the machine sees: the values as they are, their gradients, embeddings of faces, "
            "or a network's features of everyday photos, alone or with the gradients."
        ),
    )
    shape: Shape | None = field(
        default=None,
        metadata=_option(
            "Height x width, such as `28x23`: the size that pictures are reduced to, or the shape "
            "that flat rows are folded into. Left out, it is chosen."
        ),
    )
    kernel: Literal["linear", "rbf"] | None = field(
        default=None,
        metadata=_option(
            "Left out: chosen for `auto`; `linear` for `lls-tstm`, `tstm` and `stm`; `rbf` for "
            "`nls-tstm`, `ocstm` and `residual`."
        ),
    )
    sigma: Positive | None = field(
        default=None,
        metadata=_option(
            "The width σ of the kernel exp(-‖x−y‖²/σ²). Left out, chosen.",
            ("nls-tstm", "tstm", "stm", *ONE_CLASS_ALGORITHMS),
        ),
    )
    c: Positive | None = field(
        default=None,
        metadata=_option(
            "The weight of errors; for twin machines, `c1` and `c2` at once.", _CLASSIFIERS
        ),
    )
    c1: Positive | None = field(
        default=None,
        metadata=_option("Twin machines: the other class's weight in the first plane.", _TWINS),
    )
    c2: Positive | None = field(
        default=None,
        metadata=_option(
            "Twin machines: the other class's weight in the second plane of a pair. With more "
            "than two classes it needs `multiclass=ovo`.",
            _TWINS,
        ),
    )
    nu: Annotated[float, Interval(ge=1e-12, le=1)] | None = field(
        default=None,
        metadata=_option(
            "`ocstm`: at most this share of samples falls outside the plane.", ("ocstm",)
        ),
    )
    ridge: Positive | None = field(
        default=None,
        metadata=_option(
            "The penalty on the size of the planes, relative to the data's variance. Left out, it "
            "is chosen.",
            (*_TWINS, "residual"),
        ),
    )
    tol: Positive | None = field(
        default=None,
        metadata=_option("Stop when the objective falls by less than this share.", _ALTERNATING),
    )
    max_iter: Annotated[int, Interval(ge=1, le=10**9)] | None = field(
        default=None, metadata=_option("The most rounds of alternation.", _ALTERNATING)
    )
    multiclass: Multiclass | None = field(
        default=None,
        metadata=_option(
            "One against the rest, or one against one. Left out, chosen.", _CLASSIFIERS
        ),
    )
    folds: Annotated[int, Interval(ge=2, le=100)] | None = field(
        default=None,
        metadata=_option(
            "Validate on this many seeded folds, the same for every algorithm. Left out, chosen."
        ),
    )
    seed: Annotated[int, Interval(ge=0, lt=2**32)] = field(
        default=0, metadata=_option("Seeds whatever is random in training.")
    )
    normal: Label | None = field(
        default=None,
        metadata=_option(
            "For one-class training on a labelled set: the normal label. The others serve only "
            "for evaluation.",
            ONE_CLASS_ALGORITHMS,
        ),
    )
    false_alarm_rate: Rate | None = field(
        default=None,
        metadata=_option(
            "The share of ordinary unseen samples that may get `is_anomaly`. Left out: 0.05, "
            "unless the threshold follows `stranger_rate`."
        ),
    )
    stranger_rate: Rate | None = field(
        default=None,
        metadata=_option(
            "The share of strangers, who are of no known class, that may pass without "
            "`is_anomaly`. It needs a face model or three classes. Left out: 0.01 for a set of "
            "people, unless `false_alarm_rate` is given."
        ),
    )


@dataclass
class Options(OptionFields):
    """Options that are within their bounds and go together."""

    def __post_init__(self) -> None:
        if isinstance(self.shape, list):  # as JSON gives it
            self.shape = tuple(self.shape)
        for option in fields(self):
            check_value(option.name, getattr(self, option.name), option.type)
        if self.sigma is not None and self.kernel_of(self.algorithm) == "linear":
            raise OptionError("`sigma` does not apply to a linear machine: it needs `kernel=rbf`.")
        if self.stranger_rate and self.false_alarm_rate:
            raise OptionError(
                "`stranger_rate` and `false_alarm_rate` each set the threshold: give only one."
            )
        if self.algorithm != "auto":
            self.check_applies_to(self.algorithm)

    def kernel_of(self, algorithm: str) -> str | None:
        """None where it is left to be chosen."""
        linear = algorithm in ("lls-tstm", "tstm", "stm")
        return self.kernel or (None if algorithm == "auto" else "linear" if linear else "rbf")

    def check_applies_to(self, algorithm: str) -> None:
        for option in fields(self):
            users = option.metadata["algorithms"]
            if algorithm not in users and getattr(self, option.name) is not None:
                raise OptionError(
                    f"`{option.name}` does not apply to {algorithm}: leave it out, or use one of "
                    f"{', '.join(users)}."
                )
        if self.kernel not in (None, _FIXED_KERNEL.get(algorithm, self.kernel)):
            raise OptionError(
                f"`kernel={self.kernel}` does not apply to {algorithm}: lls-tstm is the linear "
                "machine and nls-tstm its rbf form."
            )


def multiclass_for_c2(given: Multiclass | None, n_classes: int) -> Multiclass:
    """The scheme that obeys a `c2` other than `c1`: only a pair of classes has a second plane."""
    if given == "ovr" and n_classes > 2:
        raise OptionError(
            f"`c2` weighs the second plane of a pair, and `multiclass=ovr` on {n_classes} classes "
            "has none: leave `c2` out, or use `multiclass=ovo`.",
            "multiclass",
            ["ovo"],
        )
    return given or "ovo"
