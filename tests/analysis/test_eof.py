import logging

import numpy as np
import pytest
from eofs.standard import Eof
from numpy.testing import assert_allclose

from geodownscale import InputError, eof


def test_agrees_with_eofs_on_the_whole_cube(cube, rng):
    lat = np.linspace(0, 80, 45)
    values = rng.normal(size=(25, 45, 50)) + rng.normal(size=(25, 1, 1)) * np.linspace(0, 2, 45)[:, None]
    values[:, :20, :9] = np.nan
    found = eof(cube(values, lat=lat))
    solver = Eof(values, np.sqrt(np.cos(np.radians(lat)))[:, None])
    assert_allclose(found.variance_fraction, solver.varianceFraction(3))
    assert_allclose(abs(found.pc), abs(solver.pcs(pcscaling=1, npcs=3)), atol=1e-8)
    assert_allclose(found.variance_error, solver.northTest(3, vfscaled=True), rtol=0.1)


def test_pattern_times_pc_gives_back_the_anomalies_in_their_units(cube, rng):
    values = 20 + rng.normal(size=(20, 1, 1)) * np.arange(1.0, 13).reshape(3, 4)
    found = eof(cube(values, lat=[0, 40, 80]), modes=1)
    assert_allclose((found.pc * found.pattern).sum("mode"), values - values.mean(0), atol=1e-9)
    assert found.pattern.units == "degC"
    assert_allclose(found.pc.std(ddof=1), 1)


@pytest.mark.parametrize("shape", [[[1.0, 2], [3, 4]], [[-1.0, 1], [-1, 1]]])
def test_signs_are_fixed_even_for_a_pure_dipole(cube, rng, shape):
    field = cube(rng.normal(size=(20, 1, 1)) * shape)
    for variant in (field, -field, field[:, ::-1, ::-1]):
        assert (eof(variant).pattern[0].sel(lon=80.5) > 0).all()


def test_a_missing_year_is_dropped_and_reported(cube, rng, caplog):
    values = rng.normal(size=(20, 4, 4))
    values[5] = np.nan
    values[7, 0, 0] = np.nan
    values[:10, 3, 3] = np.nan
    with caplog.at_level(logging.INFO, "geodownscale"):
        found = eof(cube(values))
    assert "1995" in caplog.text
    assert 1995 not in found.time.dt.year
    assert np.argwhere(found.pattern[0].isnull().to_numpy()).tolist() == [[3, 3]]


def test_27_17_and_15_percent_from_eleven_years_are_not_separated(cube, rng):
    shares = np.r_[0.27, 0.17, 0.15, np.full(7, 0.41 / 7)]
    series = np.linalg.qr(np.c_[np.ones(11), rng.normal(size=(11, 10))])[0][:, 1:]
    found = eof(cube((series * np.sqrt(shares))[:, None]))
    assert_allclose(found.variance_fraction, shares[:3])
    assert not found.separated.any()
    assert "modes 1 (27%), 2 (17%) and 3 (15%) are not separated" in found.verdict


def test_monthly_eofs_leave_out_the_seasonal_cycle(cube, rng):
    season = 10 * np.cos(np.arange(120) * np.pi / 6)[:, None, None] * [[1, 0]]
    found = eof(cube(season + rng.normal(size=(120, 1, 1)) * [[0, 1]], "MS"), by="month")
    assert_allclose(found.pattern[0, 0], [0, 1], atol=0.15)
    assert found.sizes["time"] == 120


def test_one_cell_is_one_mode(cube, rng):
    assert list(eof(cube(rng.normal(size=(12, 1, 1)))).variance_fraction) == [1]


def test_a_constant_field_is_refused(cube):
    with pytest.raises(InputError, match="no EOFs"):
        eof(cube(np.full((12, 2, 2), 0.1)))
