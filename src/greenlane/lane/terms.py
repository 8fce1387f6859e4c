"""What a lane promises, and the columns that it goes by. They are fixed when it is made."""

import secrets
from collections.abc import Mapping
from typing import Any, Literal

import msgspec

from greenlane.errors import InputError
from greenlane.io.roles import several
from greenlane.record import Record
from greenlane.words import listed

TICKET = "lane_row"
_LISTS = ("id", "by", "using", "cluster", "required")


class Terms(Record, frozen=True, kw_only=True):
    max_error: float
    confidence_level: float = 0.95
    seed: str
    tag: str  # Begins each ticket, so that another lane's are recognised.
    expected_rows: int | None = None
    unit: Literal["row", "cluster"] = "row"
    score: str | None = None
    scale: str | None = None
    predicted: str | None = None
    match: str | dict[str, str] | None = None
    amount: str | None = None
    must_check: str | None = None
    id: tuple[str, ...] = ()
    by: tuple[str, ...] = ()
    using: tuple[str, ...] = ()
    cluster: tuple[str, ...] | None = None  # None: found by its name.
    required: tuple[str, ...] = ()

    @classmethod
    def new(cls, given: Mapping[str, Any]) -> "Terms":
        if "max_error" not in given:
            raise InputError("A new lane needs its limit, as in `max_error=2%`.")
        tag = "".join(secrets.choice("bcdfghjkmnpqrstvwxz") for _ in range(4))
        return cls(tag=tag, **_spelled({"seed": secrets.token_hex(16), **given}))

    def confirm(self, given: Mapping[str, Any], name: str) -> None:
        """Refuse settings that differ from these."""
        for setting, value in _spelled(given).items():
            if (own := getattr(self, setting)) != value:
                was = listed(own) if isinstance(own, tuple) else own
                made = "another `seed`" if setting == "seed" else f"`{setting}={was}`"
                raise InputError(
                    f"{name} was made with {made if own else f'no `{setting}`'}, and a lane's "
                    "terms never change. Leave that setting out, or start another lane."
                )

    def public(self) -> dict[str, Any]:
        """Return all but the seed, with which the draws could be foreseen."""
        return {k: v for k, v in msgspec.structs.asdict(self).items() if k not in ("seed", "tag")}


def _spelled(given: Mapping[str, Any]) -> dict[str, Any]:
    def spell(name: str, value: Any) -> Any:
        if name in ("id", "cluster") and several(value) in ((), ("none",)):
            return ()
        if name in _LISTS:
            return several(value)
        if name in ("seed", "score", "predicted"):
            return several(value)[0]
        return dict(value) if isinstance(value, Mapping) else value

    return {name: spell(name, value) for name, value in given.items()}
