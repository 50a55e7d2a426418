"""Ask the site's OpenID Connect provider who someone is: the code flow, with PKCE.

One random secret stays in the browser for the length of a sign-on. The state, the nonce and the
code verifier are all made from it, so the server stores nothing and any API process can finish.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from authlib.common.errors import AuthlibBaseError
from authlib.integrations.base_client import (
    BaseApp,
    FrameworkIntegration,
    MismatchingIssuerError,
    OAuth2Mixin,
    OpenIDMixin,
)
from authlib.integrations.requests_client import OAuth2Session
from requests import RequestException, Response

from drapnet.accounts.secrets import digest
from drapnet.accounts.sign_on import Person, claim_at
from drapnet.errors import Forbidden, NotFound, Unavailable
from drapnet.settings import Settings

TIMEOUT_SECONDS = 5
CLOCK_SLACK_SECONDS = 60
LOCAL_WAY_IN = "An account with a DRAPNet password can still sign in."

log = logging.getLogger(__name__)


class _Client(OAuth2Mixin[Response], OpenIDMixin, BaseApp[Response]):
    client_cls = OAuth2Session


def state_of(secret: str) -> str:
    return digest(f"state {secret}")


def address_to_ask(settings: Settings, secret: str, back_to: str, ask_again: bool) -> str:
    """Where to send the browser. With `ask_again`, the provider may not use a session that it still has."""
    with _talking(settings) as client:
        return client.create_authorization_url(
            back_to,
            state=state_of(secret),
            nonce=digest(f"nonce {secret}"),
            code_verifier=digest(f"verifier {secret}"),
            **({"prompt": "login"} if ask_again else {}),
        )["url"]


def person_for(settings: Settings, secret: str, back_to: str, code: str) -> Person:
    """Exchange the code that the browser brought back, and check the provider's ID token."""
    with _talking(settings) as client:
        token = client.fetch_access_token(back_to, code=code, code_verifier=digest(f"verifier {secret}"))
        signed = client.parse_id_token(token, digest(f"nonce {secret}"), leeway=CLOCK_SLACK_SECONDS)
        if not signed or not signed["sub"]:
            raise Forbidden("The provider did not say who you are. Ask an admin to check its `openid` scope.")
        claims: dict[str, Any] = dict(signed)
        # Some providers keep all but the subject out of the ID token.
        if (
            claim_at(claims, settings.oidc_roles_claim) is None
            and "userinfo_endpoint" in client.server_metadata
        ):
            claims = dict(client.userinfo(token={**token, "userinfo": signed})) | claims
    return Person(issuer=signed["iss"], subject=str(signed["sub"]), claims=claims)


@contextmanager
def _talking(settings: Settings) -> Iterator[_Client]:
    """Nothing is kept between sign-ons, so a key that the provider adds or withdraws counts at once."""
    if not settings.oidc_issuer:
        raise NotFound("This site has no sign-on provider. Sign in with your DRAPNet password.")
    secret = settings.oidc_client_secret
    try:
        yield _Client(
            FrameworkIntegration("provider"),
            client_id=settings.oidc_client_id,
            client_secret=secret.get_secret_value() if secret else None,
            server_metadata_url=f"{settings.oidc_issuer.rstrip('/')}/.well-known/openid-configuration",
            issuer=settings.oidc_issuer,
            client_kwargs={
                "scope": f"openid {settings.oidc_scopes}".strip(),
                "code_challenge_method": "S256",
                "default_timeout": TIMEOUT_SECONDS,
            },
        )
    except RequestException as error:
        log.warning("The sign-on provider did not answer (%s).", error)
        raise Unavailable(f"The sign-on provider is not answering. Try again later. {LOCAL_WAY_IN}") from None
    except MismatchingIssuerError:
        raise Unavailable(
            f"DRAPNET_OIDC_ISSUER is not exactly the provider's issuer. Tell an admin. {LOCAL_WAY_IN}"
        ) from None
    except AuthlibBaseError as error:
        log.warning("A sign-on was refused (%s).", error.error)
        raise Forbidden(
            f"The provider's answer was not accepted ({error.error}). Sign on again. If this repeats, ask an "
            "admin to check the client's id and secret, and the server's clock."
        ) from None
