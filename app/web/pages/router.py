"""Every page. None is part of the API's specification."""

from importlib import import_module

from fastapi import APIRouter

PAGES = [
    "app.web.pages.account",
    "app.web.pages.admin",
    "app.web.pages.model_card",
    "app.web.pages.models",
    "app.web.pages.pacs",
    "app.web.pages.reading_room",
]

router = APIRouter(include_in_schema=False)
for module in PAGES:
    router.include_router(import_module(module).router)
