"""What follows from a provider's word. tests/browser/test_sign_on.py gets that word from a real provider."""

import pytest
from pydantic import ValidationError

from drapnet.accounts import set_up, sign_on, users
from drapnet.errors import Forbidden
from drapnet.settings import Settings

ROLES = {"readers": "junior", "seniors": "senior", "it": "admin"}


@pytest.fixture
def signs_on(db, settings):
    settings.oidc_roles = ROLES

    def account(subject, issuer="https://one.test", **claims):
        person = sign_on.Person(issuer, subject, {"sub": subject, "roles": ["readers"]} | claims)
        return sign_on.account_and_commit(db, person, settings)

    return account


@pytest.mark.parametrize(
    ("path", "claims", "role"),
    [
        ("roles", {"roles": ["x", "readers"]}, "junior"),
        ("roles", {"roles": "seniors"}, "senior"),
        ("roles", {"roles": ["readers", "seniors"]}, "senior"),
        ("roles", {"roles": ["it", "seniors"]}, "lead"),
        ("realm_access.roles", {"realm_access": {"roles": ["it"]}}, "admin"),
        ("https://a.test/roles", {"https://a.test/roles": ["it"]}, "admin"),
        ("roles", {"roles": "former-seniors"}, None),
        ("roles", {"roles": ["admin", "Readers", {"it": 1}]}, None),
        ("roles", {"roles": {"it": True}}, None),
        ("roles.ct", {"roles": ["it"]}, None),
        ("roles", {"groups": ["it"]}, None),
    ],
)
def test_only_a_mapped_value_of_the_named_claim_gives_a_role(path, claims, role):
    assert sign_on.role_from(claims, Settings(oidc_roles_claim=path, oidc_roles=ROLES)) == role


@pytest.mark.both_databases
def test_one_subject_at_two_issuers_is_two_people_and_any_name_will_do(signs_on):
    assert signs_on("7").id == signs_on("7", name="Ann").id != signs_on("7", "https://two.test").id
    odd = ["a/b\n c", "x" * 200, "x" * 200, "\0", "..", 5]
    names = [signs_on(f"odd {number}", preferred_username=name).name for number, name in enumerate(odd)]
    assert names == ["a b c", "x" * 56, "x" * 56 + " (2)", "odd 3", "odd 4", "odd 5"]


def test_an_admin_can_disable_such_an_account_but_not_open_another_way_into_it(signs_on, client, db):
    signs_on("7", name="Ann", roles=["it"])
    assert set_up.needed(db)
    root = client("admin", "root")
    assert root.put("/admin/users/ann/password", json={"password": "a long password"}).status_code == 409
    assert root.patch("/admin/users/ann", json={"role": "lead"}).status_code == 409
    assert root.patch("/admin/users/root", json={"disabled": True}).status_code == 409
    assert root.patch("/admin/users/ann", json={"disabled": True}).status_code == 200
    with pytest.raises(Forbidden, match="disabled"):
        signs_on("7")
    assert users.named(db, "ann").disabled


@pytest.mark.parametrize(
    ("issuer", "roles", "fault"),
    [
        ("https://a.test", "", "sign-on needs it"),
        ("https://a.test", "it=admin", "oidc_roles"),
        ("https://a.test", '{"it": "integration"}', "oidc_roles"),
        ("http://a.test", '{"it": "admin"}', "https://"),
        ("http://localhost.a.test", '{"it": "admin"}', "https://"),
    ],
)
def test_settings_that_could_not_work_safely_are_refused(monkeypatch, issuer, roles, fault):
    monkeypatch.setenv("DRAPNET_OIDC_ISSUER", issuer)
    monkeypatch.setenv("DRAPNET_OIDC_ROLES", roles)
    with pytest.raises(ValidationError, match=fault):
        Settings()


def test_sign_on_is_off_until_it_is_configured(client):
    assert "hospital account" not in client().get("/sign-in").text
    assert client().get("/sign-on").status_code == 404
