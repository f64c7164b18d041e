"""MONAI Label's own FastAPI application, with the review page and closed to other web sites."""

from __future__ import annotations

import json
from collections.abc import Awaitable, Callable

from fastapi import Request, Response
from fastapi.responses import HTMLResponse, JSONResponse
from monailabel.app import app
from monailabel.interfaces.exception import ImageNotFoundException, MONAILabelException

from monai_align.apps.label.serve import MODEL_NAME
from monai_align.errors import describe, user_error
from monai_align.writers.pages import render

# Its pages of API documentation load scripts from the internet.
app.router.routes = [route for route in app.router.routes if getattr(route, "path", "") not in ("/", "/docs")]


@app.get("/", include_in_schema=False)
def review_page() -> HTMLResponse:
    return HTMLResponse(render("review.html", model=MODEL_NAME), headers={"X-Frame-Options": "DENY"})


@app.middleware("http")
async def guard(request: Request, call_next: Callable[[Request], Awaitable[Response]]) -> Response:
    """There is no login, so a page from another site, open in the user's browser, must get nothing here."""
    host = request.headers.get("host", "")
    if (
        host.split(":")[0] not in ("127.0.0.1", "localhost")
        or request.headers.get("origin", f"http://{host}") != f"http://{host}"
    ):
        return JSONResponse({"detail": "only pages and programs of this machine are served"}, 403)
    try:
        return await call_next(request)
    except (MONAILabelException, ImageNotFoundException) as error:
        return JSONResponse({"detail": getattr(error, "msg", "there is no such image in the datastore")}, 404)
    except json.JSONDecodeError:
        return JSONResponse({"detail": "params is not valid JSON"}, 422)
    except Exception as error:
        if (cause := user_error(error)) is None:
            raise
        return JSONResponse({"detail": describe(cause)}, 422)
