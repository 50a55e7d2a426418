"""Every page. None is part of the API's specification."""

from fastapi import APIRouter

from app.web.pages import account, admin, model_card, models, pacs, reading_room, sign_on, validation, viewer

PAGES = [
    validation.router,
    account.router,
    admin.router,
    model_card.router,
    models.router,
    pacs.router,
    reading_room.router,
    sign_on.router,
    viewer.router,
]

router = APIRouter(include_in_schema=False)
for page in PAGES:
    router.include_router(page)
