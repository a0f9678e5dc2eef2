"""The map service as a web application."""

from collections.abc import Sequence
from pathlib import Path, PurePath

import jinja2
from fastapi import FastAPI, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.cors import CORSMiddleware
from fastapi.middleware.trustedhost import TrustedHostMiddleware
from fastapi.responses import HTMLResponse, JSONResponse, RedirectResponse
from fastapi.staticfiles import StaticFiles
from rasterio.errors import RasterioIOError
from starlette.types import Scope

from geodownscale import __version__
from geodownscale.core.errors import InputError
from geodownscale.service.catalogue import Catalogue
from geodownscale.service.raster import NotFoundError
from geodownscale.service.routes import list_layers, routes


def create_app(folder: str | Path, *, allow_origins: Sequence[str] = (), hosts: Sequence[str] = ()) -> FastAPI:
    """An ASGI application that serves a folder written by build-maps, and nothing outside it.

    `allow_origins` are the sites whose scripts may read the answers. `hosts`, if given, are the only names by which
    the service may be addressed.
    """
    catalogue = Catalogue(folder)
    # FastAPI's own pages fetch their code from the internet.
    app = FastAPI(
        title="geodownscale map service",
        summary="Tiles, point values and series from a folder of climate maps.",
        version=__version__,
        docs_url=None,
        redoc_url=None,
    )
    app.include_router(routes(catalogue))
    page = jinja2.Environment(loader=jinja2.PackageLoader("geodownscale.service"), autoescape=True)

    @app.get("/docs", include_in_schema=False)
    def docs(request: Request) -> HTMLResponse:
        layers = list_layers(catalogue, request)
        return HTMLResponse(page.get_template("docs.html.jinja").render(api=app.openapi(), layers=layers))

    app.mount("/", _Files(directory=catalogue.folder))
    for kind in InputError, RequestValidationError, RasterioIOError:
        app.add_exception_handler(kind, _refusal)
    if allow_origins:
        app.add_middleware(CORSMiddleware, allow_origins=[origin.rstrip("/") for origin in allow_origins])
    if hosts:
        app.add_middleware(TrustedHostMiddleware, allowed_hosts=hosts)
    return app


class _Files(StaticFiles):
    """The folder's own files, but not the hidden ones. Starlette follows no link out of the folder."""

    async def get_response(self, path: str, scope: Scope) -> Response:
        if any(part.startswith(".") for part in PurePath(path).parts):
            raise HTTPException(404)
        if path == ".":
            if self.lookup_path("index.html")[1] is None:
                return RedirectResponse("docs")
            path = "index.html"
        response = await super().get_response(path, scope)
        response.headers["Cache-Control"] = "no-cache"
        return response


def _refusal(request: Request, error: Exception) -> Response:
    if isinstance(error, RequestValidationError):
        detail = " ".join(f"{problem['loc'][-1]}: {problem['msg']}." for problem in error.errors())
    elif isinstance(error, RasterioIOError):
        detail = "That layer's file is damaged. Write it again."
    else:
        detail = str(error)
    return JSONResponse({"detail": detail}, 404 if isinstance(error, NotFoundError) else 422)
