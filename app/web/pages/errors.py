"""A failure as a person in a browser should meet it."""

from urllib.parse import urlencode

from fastapi import Request, Response
from fastapi.responses import RedirectResponse

from app.web.pages.rendering import render

TITLES = {403: "Not for this account", 404: "Not found", 503: "Not available just now"}


def wants_page(request: Request) -> bool:
    """Some HTTP libraries accept HTML by default, so a call with a token is never taken for a browser's."""
    path, headers = request.url.path, request.headers
    browser = "text/html" in headers.get("accept", "") and "authorization" not in headers
    return request.method == "GET" and (path == "/" or path.startswith("/ui/") or browser)


def error_page(request: Request, status: int, detail: str, headers: dict[str, str] | None = None) -> Response:
    if status == 401:
        back = "" if request.url.path == "/" else f"?{urlencode({'next': request.url.path})}"
        return RedirectResponse(f"/sign-in{back}", 303)
    if status == 404 and "route" not in request.scope:
        detail = "There is no page at this address."
    title = TITLES.get(status, "Something went wrong")
    page = render(request, "error.html", None, status, title=title, code=status, detail=detail)
    page.headers.update(headers or {})
    return page
