"""What a bundle's `manifest.json` holds. docs/formats.md describes it for users."""

from typing import Literal, get_args

import msgspec

from sparkgrade.spectra.gate import Gate

FORMAT = 1

Cell = Literal["gru", "lstm", "rnn"]
CELLS: tuple[Cell, ...] = get_args(Cell)


class Decision(msgspec.Struct, frozen=True):
    """How the network's outputs become a status. All are fitted on held-out frames."""

    temperature: float
    """Divides the logits, so that a probability of 0.9 is right nine times in ten."""
    min_probability: tuple[float, ...]
    """By grade. A frame whose best grade is not more probable than this is `uncertain`."""
    distance_limit: tuple[float, ...]
    """By grade. The distance at which a frame's novelty reaches 1."""
    foreign_limit: float
    """The strength of lines that no taught grade has at which it does."""


class GradeScore(msgspec.Struct, frozen=True):
    frames: int
    error: float
    f1: float
    ok_share: float


class Scores(msgspec.Struct, frozen=True):
    """Shares are of the frames that passed the quality gate."""

    frames: int
    accuracy: float
    macro_f1: float
    ok_share: float
    wrong_share_of_ok: float
    calibration_error: float
    grades: dict[str, GradeScore]
    confusion: list[list[int]]
    """Rows are the true grades and columns the most probable ones, in the order of `grades`."""


class AddedCost(msgspec.Struct, frozen=True):
    """An old grade's held-out score with the added grades' outputs left out, and with them."""

    before: GradeScore
    after: GradeScore


class Card(msgspec.Struct, frozen=True):
    """How the model was made, how well it does, and what that figure does not cover."""

    recipe: str
    cell: Cell
    seed: int
    trained_on: str
    validation: str
    scores: Scores
    set_aside: dict[str, dict[str, int]]
    """Training frames that the gate rejected, by grade and reason."""
    confused: list[tuple[str, str]]
    added_grades: list[str]
    cost_of_added: dict[str, AddedCost]
    caveats: list[str]
    onnx_difference: float
    """The most by which ONNX Runtime and torch differed on frames that neither had seen."""
    settings: dict[str, float] = {}
    """Those of the `paper` recipe."""


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    checksum: str = ""
    """SHA-256 of the model, the arrays and the other fields here."""
    name: str
    simulated: bool
    channel_pixels: tuple[int, ...]
    outputs: list[list[str]]
    """For each output of the network, the training labels that it was taught from."""
    gate: Gate
    decision: Decision
    piece_log_odds: tuple[float, ...]
    """By grade. How far a piece's mean evidence must put it ahead of every other grade."""
    card: Card
