"""Templates and static files."""

from pathlib import Path

from fastapi import FastAPI, Request
from fastapi.responses import HTMLResponse
from fastapi.staticfiles import StaticFiles
from jinja2 import Environment, FileSystemLoader

from app.web.deps import csrf_token
from drapnet.accounts import roles
from drapnet.labels import CLASSES, DISEASES, NOTICE
from drapnet.reading_room import patterns
from drapnet.store.tables.accounts import User
from drapnet.wording import NAMES

WEB = Path(__file__).parents[1]

_templates = Environment(
    loader=FileSystemLoader(WEB / "templates"), autoescape=True, trim_blocks=True, lstrip_blocks=True
)
_templates.globals.update(classes=CLASSES, diseases=DISEASES, names=NAMES, patterns=patterns)


def render(
    request: Request, template: str, user: User | None, status: int = 200, **context: object
) -> HTMLResponse:
    frame: dict[str, object] = {
        "user": user,
        "path": request.url.path,
        "csrf": csrf_token(request),
        "notice": NOTICE,
    }
    frame["may"] = roles.ABILITIES[user.role] if user else frozenset()
    return HTMLResponse(_templates.get_template(template).render(frame | context), status)


def mount_static(app: FastAPI) -> None:
    app.mount("/static", StaticFiles(directory=WEB / "static"), name="static")
