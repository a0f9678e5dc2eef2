"""What the pages of one variable have in common."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from geodownscale.atlas import facts
from geodownscale.atlas.basemap import Basemap
from geodownscale.atlas.colours import Scale, scale_for
from geodownscale.atlas.wording import capitalised, change_units, in_units, rate_units
from geodownscale.core.results import Maps, VariableMaps
from geodownscale.core.variable import Variable


@dataclass(frozen=True)
class Chapter:
    maps: Maps
    result: VariableMaps
    base: Basemap

    @property
    def variable(self) -> Variable:
        return self.result.variable

    @property
    def name(self) -> str:
        """The variable's label, or the user's name for it where two share a label."""
        alike = sum(each.variable.label == self.variable.label for each in self.maps.variables)
        return self.variable.label if alike == 1 else self.variable.name

    @property
    def yearly_label(self) -> str:
        noun = f"annual {self.variable.label}" if self.variable.summed else self.variable.label
        return in_units(capitalised(noun), self.variable.symbol)

    @cached_property
    def mean(self) -> np.ndarray:
        return self.base.thinned(self.result.mean["value"])

    @cached_property
    def mean_scale(self) -> Scale:
        """Past and future share it, so that their maps can be compared."""
        future = [self.base.thinned(each.mean["value"]) for each in self.result.projections]
        return self.level_scale([self.mean, *future])

    @cached_property
    def series(self) -> pd.Series:
        return facts.regional_series(self.result)

    @cached_property
    def trend_series(self) -> pd.Series:
        return facts.trend_series(self.result, self.maps)

    def level_scale(self, fields: list[Any], label: str = "", classes: int = 20) -> Scale:
        label = in_units(label or self.result.mean_label, self.variable.symbol)
        return scale_for(fields, self.variable.palette, label, skewed=self.variable.summed, classes=classes)

    def change_scale(self, fields: list[Any], label: str) -> Scale:
        label = in_units(label, change_units(self.variable))
        return scale_for(fields, self.variable.change_palette, label, diverging=True, classes=20)

    def rate_scale(self, fields: list[Any]) -> Scale:
        """For slopes per decade."""
        label = in_units("Trend", rate_units(self.variable))
        return scale_for(fields, self.variable.change_palette, label, diverging=True, classes=20)

    def at_stations(self, values: pd.DataFrame) -> pd.DataFrame:
        """The stations' positions beside their values, for those that have the first column."""
        known = values.dropna(subset=values.columns[:1]).drop(columns=["lat", "lon", "elevation"], errors="ignore")
        return self.maps.stations.sites[["lat", "lon", "elevation"]].join(known, how="inner")
