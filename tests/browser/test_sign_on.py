"""Sign-on in Chromium, against npm's oidc-provider."""

import json
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect
from pydantic import SecretStr

from drapnet.accounts import users
from tests.browser.test_accounts import sign_in, sign_out
from tests.live import PASSWORD, token_for
from tests.servers import TOOLS, Process, free_port, listening, missing, program


class Provider(Process):
    def __init__(self, folder, callback):
        port, self.file, self.callback = free_port(), folder / "state.json", callback
        self.url = f"http://localhost:{port}"
        script = Path(__file__).with_name("provider.mjs")
        super().__init__(
            [program("node"), script, TOOLS, port, self.file], folder / "log", lambda: listening(port)
        )

    def reset(self):
        self.state = {"callback": self.callback, "people": {}, "signs_with": "first", "hours_behind": 0}
        self.set()

    def set(self, **changes):
        self.state |= changes
        draft = self.file.with_suffix(".new")
        draft.write_text(json.dumps(self.state))
        draft.replace(self.file)

    def employs(self, subject, name, *groups):
        claims = {"preferred_username": name, "hospital": {"groups": groups}}
        self.set(people=self.state["people"] | {subject: claims})


@pytest.fixture(scope="module")
def running_provider(tmp_path_factory, address):
    if not (TOOLS / "node_modules" / "oidc-provider").is_dir():
        missing("oidc-provider")
    with Provider(tmp_path_factory.mktemp("provider"), f"{address}/sign-on/callback") as provider:
        yield provider


@pytest.fixture
def provider(running_provider, settings):
    running_provider.reset()
    running_provider.employs("s1", "ann", "staff", "ct-readers")
    settings.oidc_issuer, settings.oidc_client_secret = running_provider.url, SecretStr("client secret")
    settings.oidc_roles_claim = "hospital.groups"
    settings.oidc_roles = {"ct-readers": "junior", "ct-seniors": "senior", "it": "admin"}
    return running_provider


@pytest.fixture
def arrive(visit, provider):
    return lambda path="/": visit(path, elsewhere=[provider.url])


def sign_on(page, subject=None):
    """With no subject, the provider is expected to know the person already."""
    page.get_by_role("button", name="Use your hospital account").click()
    if subject:
        page.get_by_label("Staff number").fill(subject)
        page.keyboard.press("Enter")
    return page


def signed_in_as(page, text):
    expect(page.locator(".top summary")).to_have_text(text)


def is_refused(page, why):
    expect(page.locator("main")).to_contain_text(why)
    assert page.request.get("/account").status == 401


def test_a_link_from_the_ris_opens_its_study_after_signing_on_and_tells_no_server(
    arrive, provider, make_case
):
    make_case(accession="ACC-76")
    case = make_case(accession="ACC-77")
    page, sent = arrive("/ui/open#accession=ACC-77"), []
    page.on("request", lambda request: sent.append(request))
    sign_on(page, "s1").wait_for_url(f"/ui/cases/{case.id}")
    signed_in_as(page, "ann junior")
    assert not [one.url for one in sent if "ACC-77" in one.url + one.headers.get("referer", "")]
    assert "/auth?" in provider.output()
    assert "ACC-77" not in provider.output()
    asked = next(parse_qs(urlsplit(one.url).query) for one in sent if "/auth?" in one.url)
    assert (asked["response_type"], asked["code_challenge_method"]) == (["code"], ["S256"])


def test_a_person_is_their_subject_and_never_a_local_account_of_their_name(arrive, provider, site, db):
    local, _ = token_for(site, "admin", "Ann", PASSWORD)
    page = sign_on(arrive(), "s1")
    signed_in_as(page, "ann (2) junior")

    # The provider still knows s1, and the next person at this workstation must not become her.
    provider.employs("s2", "ann", "ct-seniors", "it")
    sign_out(page)
    signed_in_as(sign_on(page, "s2"), "ann (3) lead")

    provider.employs("s1", "married name", "ct-readers")
    signed_in_as(sign_on(arrive(), "s1"), "ann (2) junior")
    assert [(user.role, user.subject) for user in users.everyone(db)] == [
        (local.role, None),
        ("junior", "s1"),
        ("lead", "s2"),
    ]


def test_the_role_follows_the_provider_and_no_role_means_no_account(arrive, provider, client, db):
    provider.employs("s9", "porter", "staff", "admin")
    is_refused(sign_on(arrive(), "s9"), "no role in DRAPNet")
    assert users.everyone(db) == []

    first = sign_on(arrive(), "s1")
    signed_in_as(first, "ann junior")
    script = client("junior", "ann")
    provider.employs("s1", "ann", "ct-seniors")
    second = sign_on(arrive(), "s1")
    signed_in_as(second, "ann senior")
    assert first.request.get("/account").json()["role"] == "senior"

    provider.employs("s1", "ann", "staff")
    second.goto("/sign-in")
    is_refused(sign_on(second), "no role in DRAPNet")
    assert [first.request.get("/account").status, script.get("/account").status_code] == [401, 401]


def test_a_wrong_state_a_used_code_and_a_cancelled_sign_on_let_no_one_in(arrive):
    page = sign_on(arrive(), "cancel")
    is_refused(page, "cancelled")

    page.get_by_role("link", name="Back to the sign-in page").click()
    with page.expect_request("**/sign-on/callback*") as back:
        sign_on(page, "s1")
    signed_in_as(page, "ann junior")

    other = arrive()
    with other.expect_request("**/auth?*") as asked:
        sign_on(other)
    expect(other.get_by_label("Staff number")).to_be_visible()
    other.goto(back.value.url)
    is_refused(other, "not started in this browser")
    theirs, ours = (parse_qs(urlsplit(one.value.url).query)["state"][0] for one in (back, asked))
    other.goto(back.value.url.replace(theirs, ours))
    is_refused(other, "invalid_grant")


def test_a_token_must_be_fresh_and_signed_by_a_key_that_is_published_now(arrive, provider):
    page = sign_on(arrive(), "s1")
    signed_in_as(page, "ann junior")

    def again(**mood):
        provider.set(**mood)
        page.context.clear_cookies(name="drapnet_session")
        page.goto("/")
        return sign_on(page)

    is_refused(again(hours_behind=2), "expired_token")
    is_refused(again(hours_behind=0, publishes="with every claim"), "bad_signature")
    signed_in_as(again(signs_with="with every claim"), "ann junior")


def test_a_local_admin_gets_in_while_the_provider_is_down(arrive, settings, site):
    token_for(site, "admin", "root", PASSWORD)
    settings.oidc_issuer = f"http://127.0.0.1:{free_port()}"
    page = sign_on(arrive())
    is_refused(page, "provider is not answering")
    page.get_by_role("link", name="Back to the sign-in page").click()
    sign_in(page, "root")
    signed_in_as(page, "root admin")
