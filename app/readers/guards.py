"""Refusals: limits, memory, and the errors of format libraries."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from tensormachines.app.readers import deadline
from tensormachines.app.readers.options import Limits
from tensormachines.core.errors import DataError, InputError, NetworkError, TooLargeError


def past_limit(name: str, fact: str, limits: Limits, setting: str) -> TooLargeError:
    return TooLargeError(
        f"{name} {fact}, past the limit of {getattr(limits, setting):,}: send less, or raise the "
        f"setting `{setting}`."
    )


class OverAllowanceError(TooLargeError):
    """Unlike an upload past a limit, this one could be read with more memory."""


def out_of_memory(name: str, memory: int) -> OverAllowanceError:
    return OverAllowanceError(
        f"{name} does not fit in the {memory / 2**20:,.0f} MiB of memory allowed for reading: "
        "send less data at once, or give the service more memory."
    )


@dataclass
class Allowance:
    """What one upload has used so far of its limits and memory."""

    limits: Limits
    memory: int
    kept: int = 0
    files: int = 0
    unpacked: int = 0

    def check_room(self, name: str, size: int) -> None:
        if self.kept + size > self.memory:
            raise out_of_memory(name, self.memory)

    def keep(self, name: str, size: int) -> None:
        self.check_room(name, size)
        self.kept += size
        deadline.extend(size)

    def keep_array(self, name: str, shape: Sequence[int], item_size: int) -> None:
        self.keep(name, array_bytes(name, shape, item_size, self.limits))

    def check_files(self, name: str, count: int) -> None:
        if self.files + count > self.limits.max_files:
            fact = f"brings the upload to {self.files + count:,} files"
            raise past_limit(name, fact, self.limits, "max_files")

    def count_files(self, name: str, count: int) -> None:
        self.check_files(name, count)
        self.files += count

    def check_unpacked(self, name: str, size: int) -> None:
        if self.unpacked + size > self.limits.max_unpacked_bytes:
            fact = f"brings the upload to {self.unpacked + size:,} unpacked bytes"
            raise past_limit(name, fact, self.limits, "max_unpacked_bytes")

    def count_unpacked(self, name: str, size: int) -> None:
        self.check_unpacked(name, size)
        self.unpacked += size
        deadline.extend(size)


def array_bytes(name: str, shape: Sequence[int], item_size: int, limits: Limits) -> int:
    if len(shape) > limits.max_nesting:
        raise past_limit(name, f"has {len(shape)} axes", limits, "max_nesting")
    size = math.prod(shape) * item_size
    if size > limits.max_array_bytes:
        raise past_limit(name, f"takes {size:,} bytes", limits, "max_array_bytes")
    return size


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Format libraries raise almost anything on bad bytes: put the file's name to it."""
    try:
        yield
    except (InputError, NetworkError):
        raise
    except MemoryError as error:
        raise TooLargeError(f"{name} does not fit in memory: send less data at once.") from error
    except Exception as error:
        cause = str(error).partition("\n")[0][:120] or type(error).__name__
        raise DataError(f"{name} is damaged or cut short ({cause}): save it again.") from error


def damage_question(error: DataError) -> DataError:
    message = str(error).removesuffix(".") + ", or give `skip_damaged=true`."
    return DataError(message, field="skip_damaged", choices=[True])
