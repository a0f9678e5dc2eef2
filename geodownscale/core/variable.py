"""All that differs between one climate variable and another."""

import math
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from geodownscale.core.errors import InputError


class _Traits(NamedTuple):
    units: str
    bounds: tuple[float, float]
    standard_name: str | None
    palette: str
    change_palette: str


# Palettes are Crameri's, which stay readable with colour-blindness.
KINDS = {
    "temperature": _Traits("degC", (-math.inf, math.inf), "air_temperature", "lajolla_r", "vik"),
    "rain": _Traits("mm", (0, math.inf), "lwe_thickness_of_precipitation_amount", "davos_r", "broc"),
    "humidity": _Traits("%", (0, 100), "relative_humidity", "lapaz_r", "broc"),
    "non-negative": _Traits("1", (0, math.inf), None, "acton_r", "vik"),
    "other": _Traits("1", (-math.inf, math.inf), None, "batlow", "vik"),
}

# Matched in order against the lower-case words of a name. The exceptions come first: a component of the wind has a
# sign, "rain days" is not rain, and a temperature range does not fall with height.
_KIND_PATTERNS = {
    "other": r"anom|press|dir(ection)?\b|departure|\b([uv] ?(comp\w* (of )?)?|\w+ward |zonal |meridional )wi?nd",
    "non-negative": r"days\b|(rain|wet) ?day$|\b(range|dtr|sd|std)\b|precipitable|prob(ab|\b)|intensity|[a-z] hours\b"
    r"|^(?!.*(temp|chill)).*\b(wind|[as]?wnd|ws ?(\d+ ?m)?\b|pm ?(2|10)|sun|evap|snow|snwd|cloud)"
    r"|\bmax\w* (daily )?(rain|prec|prcp)|(rain|prec|prcp)\w* max|(specific|absolute) hum",
    "rain": r"\b(total|daily|monthly|annual)?(rain|precip|prectot|lluvia|chuva|pluie|niederschlag|hujan)"
    r"|^pre$|\b(prcp|prec|pcp|pr|ppt|rr|rf|tp)\b",
    "humidity": r"humid|humed|\b(rh|rh2 ?m|rhum|relhum|hum|hurs)\b",
    "temperature": r"temp|bulb|chill|dew ?p|\bt2 ?m"
    r"|\b(t ?(mean|max|min|avg|ave|obs)|(max|min|mean)t|tas(max|min)?|tmp|lst|t[gxnad]?)\b",
}
_NOT_AIR = r"dew|wet|soil|sea|water|grass|skin|chill|snow|cloud|\b(lst|td)\b"


def _words(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[a-z0-9]+", spaced.lower()))


@dataclass(frozen=True)
class Variable:
    """A quantity as the user named it, with the units in which we hold it.

    Temperature is held in degC, rain in mm per time step, and humidity in percent.
    """

    name: str
    kind: str
    units: str

    @classmethod
    def named(cls, name: str, kind: str | None = None, units: str | None = None) -> "Variable":
        """Infer the kind from the name. `units` labels the kinds that have no units of their own."""
        if kind is None:
            words = _words(name)
            kind = next((each for each, pattern in _KIND_PATTERNS.items() if re.search(pattern, words)), "other")
        if kind not in KINDS:
            raise InputError(f"Unknown kind '{kind}'. Give --kind one of: {', '.join(KINDS)}.")
        own_units = KINDS[kind].units
        return cls(name, kind, units or own_units if own_units == "1" else own_units)

    @classmethod
    def of(cls, field: Any) -> "Variable":
        """The variable of an xarray field that is already in our units."""
        attrs: Mapping[str, str] = field.attrs
        return cls.named(str(field.name), attrs.get("kind"), attrs.get("units"))

    @property
    def summed(self) -> bool:
        """Whether months and years are totals rather than means."""
        return self.kind == "rain"

    @property
    def bounds(self) -> tuple[float, float]:
        return KINDS[self.kind].bounds

    @property
    def is_direction(self) -> bool:
        return bool(re.search(r"wi?nd.*dir|\bw ?dir|\bwd\b|^dir(ection)?$", _words(self.name)))

    @property
    def lapse_rate(self) -> float:
        """The usual change with each metre of height, where there is one."""
        if self.kind != "temperature":
            return 0
        return -0.002 if re.search(r"dew|\btd\b", _words(self.name)) else -0.0065

    @property
    def palette(self) -> str:
        return KINDS[self.kind].palette

    @property
    def change_palette(self) -> str:
        return KINDS[self.kind].change_palette

    @property
    def extreme(self) -> str | None:
        """For the day's highest and lowest temperature, "max" and "min"."""
        found = (
            re.search(r"max|(?<!\d)(?<!\d )min|\bt[xn]\b", _words(self.name)) if self.kind == "temperature" else None
        )
        return {"tx": "max", "tn": "min"}.get(found[0], found[0]) if found else None

    @property
    def slug(self) -> str:
        """The name as it can stand in a file name or a NetCDF file."""
        kept = "".join(letter if unicodedata.category(letter)[0] in "LMN" else " " for letter in self.name)
        return "_".join(kept.split()) or "value"

    @property
    def label(self) -> str:
        """The name for a reader, such as "maximum temperature"."""
        if self.kind == "temperature" and not re.search(_NOT_AIR, _words(self.name)):
            return {"max": "maximum temperature", "min": "minimum temperature", None: "temperature"}[self.extreme]
        return {"rain": "rainfall", "humidity": "relative humidity"}.get(self.kind, self.name)

    @property
    def symbol(self) -> str:
        """The units for a reader."""
        return {"degC": "°C", "1": ""}.get(self.units, self.units)

    @property
    def attrs(self) -> dict[str, str]:
        """CF attributes for a field of this variable."""
        is_air = self.kind != "temperature" or self.label != self.name or self.name == "temperature"
        standard_name = KINDS[self.kind].standard_name if is_air else None
        described = {"long_name": self.label, "units": self.units, "kind": self.kind}
        return described | ({"standard_name": standard_name} if standard_name else {})
