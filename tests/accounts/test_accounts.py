import io
from datetime import timedelta

import pytest
from argon2 import PasswordHasher, profiles
from sqlalchemy import update

from app.cli.main import main
from drapnet.accounts import passwords, set_up, throttle, users
from drapnet.store.tables.accounts import SignIn
from drapnet.store.tables.base import now

PASSWORD = "pässword one"


@pytest.fixture(autouse=True)
def quick_hashes(monkeypatch):
    monkeypatch.setattr(passwords, "_hasher", PasswordHasher.from_parameters(profiles.CHEAPEST))


@pytest.fixture
def ann(db):
    user = users.add(db, "Ann", "senior", PASSWORD)
    db.commit()
    return user


@pytest.fixture
def browser(client):
    def sign_in(name="ann", password=PASSWORD):
        browser = client()
        browser.answer = browser.post("/session", json={"name": name, "password": password})
        browser.headers["X-CSRF-Token"] = browser.answer.json().get("csrf_token", "")
        return browser

    return sign_in


@pytest.mark.both_databases
def test_the_link_makes_one_admin_and_survives_a_bad_password(client, db):
    first, second = (set_up.new_link_and_commit(db, "http://site").partition("#")[2] for _ in range(2))

    def use(token, password=PASSWORD, name="boss"):
        return client().post("/set-up", json={"token": token, "name": name, "password": password}).status_code

    assert [use("guess"), use(first, "short"), use(first)] == [403, 422, 201]
    assert [use(first, name="b"), use(second, name="c")] == [403, 403]
    assert set_up.new_link_and_commit(db, "http://site") is None


def test_no_secret_is_stored_as_it_is(ann, browser, client, site):
    secrets = [PASSWORD, browser().cookies["drapnet_session"], client("admin").headers["Authorization"][7:]]
    on_disk = b"".join(path.read_bytes() for path in site.settings.data_dir.glob("*.sqlite3*"))
    assert b"$argon2id$" in on_disk
    assert not any(secret.encode() in on_disk for secret in secrets)


def test_a_session_ends_on_signing_out_and_with_time(ann, browser, db):
    first, second = browser(" ANN "), browser()
    assert "HttpOnly" in first.answer.headers["set-cookie"]
    copied = dict(first.cookies)
    first.delete("/session")
    first.cookies.update(copied)
    assert [first.get("/account").status_code, second.get("/account").status_code] == [401, 200]
    db.execute(update(SignIn).values(expires_at=now()))
    db.commit()
    assert second.get("/account").status_code == 401


def test_a_cookie_changes_nothing_without_its_own_csrf_token(ann, browser):
    mine, other = browser(), browser()
    for token in ("", other.headers["X-CSRF-Token"]):
        assert mine.post("/uploads/sample", headers={"X-CSRF-Token": token}).status_code == 403


@pytest.mark.parametrize("header", [{"Origin": "http://other.test"}, {"Sec-Fetch-Site": "same-site"}])
def test_another_site_can_not_sign_a_browser_in(ann, client, header):
    assert (
        client().post("/session", json={"name": "ann", "password": PASSWORD}, headers=header).status_code
        == 403
    )


@pytest.mark.both_databases
def test_guessing_is_throttled_for_a_while(ann, browser, monkeypatch):
    assert browser("no one").answer.json() == browser(password="wrong").answer.json()
    assert [browser(password="wrong").answer.status_code for _ in range(5)] == [401] * 4 + [429]
    assert int(browser().answer.headers["Retry-After"]) > 0
    monkeypatch.setattr(throttle, "WINDOW", timedelta(0))
    assert browser().answer.status_code == 200


def test_changing_a_password_needs_the_old_one_and_ends_other_sessions(ann, browser):
    here, there = browser(), browser()
    assert here.put("/account/password", json={"current": "wrong", "new": "password two"}).status_code == 403
    assert here.put("/account/password", json={"current": PASSWORD, "new": "password two"}).status_code == 204
    assert [here.get("/account").status_code, there.get("/account").status_code] == [200, 401]
    assert browser(password="password two").answer.status_code == 200


@pytest.mark.both_databases
def test_disabling_stops_sessions_and_tokens_but_never_the_last_admin(ann, browser, client):
    admin, callers = client("admin"), [browser(), client("senior", "ann")]
    admin.patch("/admin/users/ann", json={"disabled": True})
    assert [caller.get("/account").status_code for caller in (*callers, browser())] == [401] * 3
    assert admin.patch("/admin/users/admin", json={"role": "junior"}).status_code == 409
    assert admin.post("/admin/users", json={"name": "ANN", "role": "junior"}).status_code == 409


def test_a_revoked_token_stops_at_once(ann, client):
    admin = client("admin")
    made = admin.post("/admin/tokens", json={"user": "ann"}).json()
    headers = {"Authorization": f"Bearer {made['token']}"}
    assert client().get("/account", headers=headers).json()["name"] == "Ann"
    assert made["token"] not in admin.get("/admin/tokens").text
    admin.delete(f"/admin/tokens/{made['id']}")
    assert client().get("/account", headers=headers).status_code == 401


def test_a_bad_body_is_refused_without_being_echoed(client):
    assert "s3cret" not in client().post("/session", json={"password": "s3cret"}).text
    assert client().post("/session", json={"name": "x" * 3_000_000, "password": ""}).status_code == 413


@pytest.fixture
def drapnet(site_environment, monkeypatch, capsys):
    def run(*arguments, stdin=""):
        monkeypatch.setattr("sys.stdin", io.StringIO(stdin))
        with pytest.raises(SystemExit) as ended:
            main(list(arguments))
        return ended.value.code, *capsys.readouterr()

    return run


def test_the_commands_add_an_account_reset_it_and_print_a_token_alone(drapnet, browser, client):
    drapnet("users", "add", "bo", "--role", "junior", "--password-stdin", stdin="first password\r\n")
    assert browser("bo", "first password").answer.status_code == 200
    drapnet("users", "password", "bo", "--password-stdin", stdin="second password")
    assert browser("bo", "second password").answer.status_code == 200
    _, token, _ = drapnet("tokens", "create", "bo")
    assert client().get("/account", headers={"Authorization": f"Bearer {token[:-1]}"}).status_code == 200
    assert "junior" in drapnet("users", "list")[1]


def test_a_command_refuses_in_one_line(drapnet, monkeypatch):
    status, out, error = drapnet("tokens", "create", "no one")
    assert (status, out, error.count("\n")) == (1, "", 1)
    monkeypatch.setenv("DRAPNET_MAX_QUEUE", "many")
    assert drapnet("users", "list")[2].startswith("DRAPNET_MAX_QUEUE is not valid")


@pytest.mark.both_databases
def test_wrong_passwords_under_other_names_lock_no_one_else_out(ann, browser, drapnet):
    assert {browser(f"guess {number}").answer.status_code for number in range(52)} == {401}
    assert [browser(password=one).answer.status_code for one in ("a slip", PASSWORD)] == [401, 200]
    assert [browser(password="wrong").answer.status_code for _ in range(3)] == [401, 401, 429]
    _, said, _ = drapnet("users", "password", "ann", "--password-stdin", stdin="second password")
    assert "tokens go on working" in said
    assert browser(password="second password").answer.status_code == 200


def test_each_change_to_an_account_or_a_token_is_audited_without_its_secret(client, browser, drapnet):
    root = client("admin", "root")
    root.post("/admin/users", json={"name": "bo", "role": "junior", "password": PASSWORD})
    browser("bo").put("/account/password", json={"current": PASSWORD, "new": "password two"})
    root.put("/admin/users/bo/password", json={"password": "password three"})
    made = root.post("/admin/tokens", json={"user": "bo"}).json()
    for change in ({"role": "lead"}, {"role": "lead"}, {"role": "nobody"}, {"disabled": True}):
        root.patch("/admin/users/bo", json=change)
    assert [token["stopped"] for token in root.get("/admin/tokens").json()] == [True, False]
    assert "stopped" in drapnet("tokens", "list")[1]
    drapnet("users", "enable", "bo")
    drapnet("tokens", "revoke", made["id"])

    log = root.get("/admin/audit")
    about_bo = [one for one in reversed(log.json()["events"]) if one["detail"].get("account") == "bo"]
    assert [(one["user"], one["action"]) for one in about_bo] == [
        ("root", "account_add"),
        ("bo", "account_password"),
        ("root", "account_password"),
        ("root", "token_create"),
        ("root", "account_role"),
        ("root", "account_disable"),
        (None, "account_enable"),
        (None, "token_revoke"),
    ]
    assert about_bo[4]["detail"] == {"account": "bo", "was": "junior", "role": "lead"}
    assert not [secret for secret in (made["token"], "password t", "argon2") if secret in log.text]
