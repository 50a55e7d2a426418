"""What wraps every request."""

from fastapi import FastAPI

from app.web.failures import Failures
from app.web.headers import SecurityHeaders
from app.web.request_log import RequestLog


def install_middleware(app: FastAPI) -> None:
    """Call this after adding any other middleware: the last one added is the outermost."""
    app.add_middleware(Failures)
    app.add_middleware(RequestLog)
    app.add_middleware(SecurityHeaders)
