"""What a sender can say about a frame, a piece or a standing order."""

from typing import Annotated

from msgspec import Meta, Struct

from sparkgrade import limits
from sparkgrade.errors import MalformedError
from sparkgrade.text import tidy

Text = Annotated[str, Meta(max_length=limits.TEXT_CHARACTERS)]
Seq = Annotated[int, Meta(ge=0, le=limits.SEQ)]
Attempt = Annotated[int, Meta(ge=1, le=limits.SEQ)]


def name_or_none(text: str | None) -> str | None:
    """A scanner's trailing space must not make another piece, nor an empty field a name."""
    return tidy(text) or None if text else None


class Origin(Struct):
    """Where a frame belongs."""

    station: Text | None = None
    run: Text | None = None
    seq: Seq | None = None
    piece: Text | None = None
    attempt: Attempt | None = None
    opened: Seq | None = None
    """In place of `attempt`: the `seq` with which this run opened the piece."""


class _Expectation(Struct, kw_only=True):
    expected_grade: Text | None = None
    heat: Text | None = None
    lot: Text | None = None
    check_sample: bool = False

    def __post_init__(self) -> None:
        for name in self.__struct_fields__:
            if isinstance(value := getattr(self, name), str):
                setattr(self, name, name_or_none(value))


class Opening(_Expectation):
    id: Text
    station: Text | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        # A browser or curl would take a part of dots out of the piece's address.
        if not self.id or {".", ".."} & set(self.id.split("/")):
            raise MalformedError("a piece needs an 'id' that is more than spaces or dots")


class Order(_Expectation):
    """What the station expects of each piece that it cuts itself."""

    next_piece: Text | None = None
    """An id for the next piece alone. `check_sample` too holds for that piece alone."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.next_piece:
            Opening(self.next_piece)


class Closing(Struct):
    attempt: Attempt | None = None
    run: Text | None = None
    first_seq: Seq | None = None
    last_seq: Seq | None = None
