"""The GeoTIFFs of a folder, as they are at each request."""

import os
from functools import lru_cache
from pathlib import Path

from geodownscale.core.errors import InputError, nearest_spelling
from geodownscale.service.raster import NotFoundError, Raster

_PLACES = "geotiff", ""
_MOST_OPEN = 64


class Catalogue:
    """Layers by name: the .tif files in a folder and in its geotiff/, but none that a link leads out of it to."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder).resolve()
        if not self.folder.is_dir():
            raise InputError(f"{folder} is not a folder. Give the folder that build-maps wrote.")
        if not self.names():
            raise InputError(
                f"{folder} holds no GeoTIFFs. Give the folder that build-maps wrote, such as outputs/NAME."
            )
        self._opened = lru_cache(_MOST_OPEN)(lambda path, version: Raster(path, version))

    def names(self) -> list[str]:
        places = [self.folder / place for place in _PLACES]
        stems = {path.stem for place in places if self._holds(place) for path in place.glob("*.tif")}
        return sorted(stem for stem in stems if self._path(stem))

    def __getitem__(self, name: str) -> Raster:
        path = self._path(name)
        if path is None:
            raise NotFoundError(f"No layer '{name}'; /layers lists them." + nearest_spelling(name, self.names()))
        found = path.stat()
        return self._opened(path, f"{found.st_ino:x}-{found.st_mtime_ns:x}-{found.st_size:x}")

    def _path(self, name: str) -> Path | None:
        if name.startswith(".") or Path(name).name != name or "\0" in name:
            return None
        candidates = (self.folder / place / f"{name}.tif" for place in _PLACES)
        # Unlike Path.is_file, this takes a name that is too long for absent.
        return next((path for path in candidates if os.path.isfile(path) and self._holds(path)), None)  # noqa: PTH113

    def _holds(self, path: Path) -> bool:
        return Path(os.path.realpath(path)).is_relative_to(self.folder)
