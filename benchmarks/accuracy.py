"""Held-out RMSE on the real networks, beside the Python peers. Run: python benchmarks/accuracy.py [NETWORK...]

Each network's own folds are used. The peers see position and elevation, and are refitted at each of 80 seeded steps.
"""

import logging
import sys
import warnings

import numpy as np
import pandas as pd
import verde
from joblib import Parallel, delayed
from networks import REAL, require_real_data
from pykrige import OrdinaryKriging, UniversalKriging
from sklearn.linear_model import LinearRegression

import geodownscale as gd
from geodownscale.gridding.regressors import estimator


def peers(sites, values, targets):
    """Each peer's predictions for one step."""
    warnings.simplefilter("ignore")
    (x, y, z), (to_x, to_y, to_z) = (each[["x", "y", "elevation"]].to_numpy().T for each in (sites, targets))
    inputs, sought = (each[["lat", "lon", "elevation"]].to_numpy() for each in (sites, targets))
    weights = np.hypot(to_x[:, None] - x, to_y[:, None] - y).clip(1e-6) ** -2
    found = {name: estimator(name, 0).fit(inputs, values).predict(sought) for name in ("svm", "rf", "gbr")}
    found |= {"mlr": LinearRegression().fit(inputs, values).predict(sought), "idw": weights @ values / weights.sum(1)}
    spline = verde.Chain([("trend", verde.Trend(1)), ("spline", verde.Spline(damping=1e-3))])
    found["Verde"] = spline.fit((x, y), values).predict((to_x, to_y))
    found["PyKrige"] = found["PyKrige, drift"] = found["idw"]
    if np.ptp(values):
        found["PyKrige"] = OrdinaryKriging(x, y, values, "exponential").execute("points", to_x, to_y)[0]
        drifting = UniversalKriging(x, y, values, "exponential", drift_terms=["specified"], specified_drift=[z])
        found["PyKrige, drift"] = drifting.execute("points", to_x, to_y, specified_drift_arrays=[to_z])[0]
    return pd.DataFrame(found).assign(station=targets.index)


def ours(rows, train, test, variable):
    """With default settings; the checks, too, see only the training stations."""
    stations = gd.load_stations(rows[rows.station.isin(train.index)], train.reset_index(), variable)
    found, plain = (gd.grid_at(stations, test.reset_index(), terrain=use) for use in (True, False))
    found.columns = ["station", "date", "ours", "low", "high"]
    return found.assign(**{"ours, no terrain": plain[variable]})


def rmse(predicted, observed):
    return np.sqrt(np.mean(np.square(predicted - observed)))


def score(name, variable):
    sites = pd.read_csv(REAL / name / "stations.csv", dtype={"station": str}, index_col="station")
    rows = pd.read_csv(REAL / name / "observations.csv.gz", dtype={"station": str}, parse_dates=["date"])
    rows = rows[["station", "date", variable]].dropna()
    table = rows.pivot(index="date", columns="station", values=variable).reindex(columns=sites.index)
    steps = table.iloc[np.random.default_rng(0).choice(len(table), 80, replace=False)]
    flat = sites.assign(x=111.2 * np.cos(np.radians(sites.lat.mean())) * sites.lon, y=111.2 * sites.lat)
    own, theirs = [], []
    for _, test in sites.groupby("fold"):
        train = sites.drop(test.index)
        own.append(ours(rows, train.drop(columns="fold"), test.drop(columns="fold"), variable))
        known = [row.dropna() for _, row in steps[train.index].iterrows()]
        found = Parallel(-1)(delayed(peers)(flat.loc[row.index], row.to_numpy(), flat.loc[test.index]) for row in known)
        theirs += [each.assign(date=date) for each, date in zip(found, steps.index, strict=True)]
    every = rows.rename(columns={variable: "observed"}).merge(pd.concat(own))
    sampled, rivals = every.merge(pd.concat(theirs)), list(theirs[0].columns.drop(["station", "date"]))
    sampled[rivals] = sampled[rivals].clip(lower=0 if variable == "prcp" else None)
    sampled["ours blended"] = 0.8 * sampled.ours + 0.1 * (sampled.rf + sampled.svm)
    scores = {
        each: rmse(sampled[each], sampled.observed) for each in ["ours", "ours, no terrain", "ours blended", *rivals]
    }
    scores["ours, all steps"] = rmse(every.ours, every.observed)
    scores["interval holds"] = every.observed.between(every.low, every.high).mean()
    if variable == "prcp":
        scores["total, ratio"] = every.ours.sum() / every.observed.sum()
        scores["steps of 1 mm, ratio"] = (every.ours >= 1).sum() / (every.observed >= 1).sum()
    return scores


if __name__ == "__main__":
    require_real_data()
    logging.disable()
    best = pd.read_csv(REAL / "peer-scores.csv").groupby(["network", "variable"]).rmse.min()
    best = best.loc[sys.argv[1:]] if sys.argv[1:] else best
    table = pd.DataFrame({case: score(*case) | {"best of ten, stored": best[case]} for case in best.index})
    print(table.to_string(float_format="{:.3f}".format, na_rep=""))
    for row in ("ours", "ours, no terrain", "ours blended"):
        print(f"{row}: {np.exp(np.log(table.loc[row] / best).mean()):.3f} of the best peer's RMSE (geometric mean)")
