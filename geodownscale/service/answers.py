"""The service's JSON."""

from pydantic import BaseModel, Field


class LegendEntry(BaseModel):
    value: float = Field(description="A point on the colour ramp, or the upper end of a class.")
    colour: str
    label: str


class LayerInfo(BaseModel):
    name: str
    title: str
    group: str
    note: str
    units: str
    crs: str = Field(description="The file's own system. Positions are always in degrees, and tiles in Web Mercator.")
    bounds: tuple[float, float, float, float] = Field(
        description="West, south, east and north. Across the date line, east is past 180."
    )
    bands: list[str]
    classed: bool = Field(description="Whether the legend lists classes rather than points on a ramp.")
    legend: list[LegendEntry]
    tiles: str = Field(description="The XYZ address to give QGIS or a web map.")


class BandValue(BaseModel):
    band: str
    value: float | None = Field(description="Null where the map has no value, as at sea.")
    units: str


class Position(BaseModel):
    layer: str
    lat: float
    lon: float


class PointValue(BandValue, Position):
    pass


class Series(Position):
    series: list[BandValue]


class Problem(BaseModel):
    detail: str = Field(description="What is wrong, and how to mend it.")
