"""Setting up, signing in, and the admin's accounts and tokens."""

from playwright.sync_api import expect

from drapnet.accounts import set_up, users
from tests.browser.chromium import shows_slice
from tests.live import PASSWORD


def sign_in(page, name, password=PASSWORD):
    page.get_by_label("Name").fill(name)
    page.get_by_label("Password").fill(password)
    page.get_by_role("button", name="Sign in").click()


def sign_out(page):
    page.locator(".top summary").click()
    page.get_by_role("button", name="Sign out").click()
    page.wait_for_url("/sign-in")


def test_the_one_time_link_creates_the_admin_who_changes_their_password(visit, db):
    link = set_up.new_link_and_commit(db, "")
    page = visit(link)
    page.get_by_label("Name").fill("root")
    page.get_by_label("New password").fill(PASSWORD)
    page.get_by_label("The same again").fill("a slip")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("The two passwords differ")
    page.get_by_label("The same again").fill(PASSWORD)
    page.keyboard.press("Enter")
    page.wait_for_url("/ui/upload")

    page.goto("/ui/password")
    page.get_by_label("Current password").fill(PASSWORD)
    for field in ("New password", "The same again"):
        page.get_by_label(field).fill("another long one")
    page.keyboard.press("Enter")
    expect(page.locator("#toasts")).to_contain_text("Your password is changed")

    sign_out(page)
    page.goto("/sign-in?next=//localhost:1/")
    sign_in(page, "root")
    expect(page.get_by_role("alert")).to_be_visible()
    sign_in(page, "root", "another long one")
    expect(page.locator("h1")).to_have_text("Not found")
    page.goto(link)
    expect(page.locator("h1")).to_have_text("This site is set up")


def test_an_admin_adds_an_account_gives_it_a_token_and_disables_it(visit, client):
    page = visit("/ui/admin/accounts", "admin")
    page.get_by_role("button", name="Add an account").click()
    page.get_by_label("Name").fill("scanner #2?")
    page.get_by_role("combobox", name="Role").select_option("service")
    page.get_by_role("button", name="Add", exact=True).click()
    expect(page.locator("#accounts tr")).to_have_count(2)

    page.goto("/ui/admin/tokens")
    page.get_by_role("button", name="Create a token").click()
    page.get_by_role("combobox", name="Account").select_option("scanner #2?")
    page.get_by_role("button", name="Create", exact=True).click()
    expect(page.locator("#secret")).to_be_visible()
    bearer = {"Authorization": f"Bearer {page.locator('#secret').input_value()}"}
    assert client().get("/account", headers=bearer).json()["name"] == "scanner #2?"

    page.goto("/ui/admin/accounts")
    page.locator("tr", has_text="scanner").get_by_role("button", name="Disable").click()
    page.get_by_role("dialog").get_by_role("button", name="Disable").click()
    expect(page.locator("tr", has_text="scanner")).to_contain_text("Disabled")
    assert client().get("/account", headers=bearer).status_code == 401

    page.goto("/ui/admin/tokens")
    expect(page.locator("tr", has_text="scanner")).to_contain_text("Stopped")
    page.goto("/ui/admin/audit")
    expect(page.locator("#events tr").first).to_contain_text("scanner #2?")


def test_on_a_phone_an_admin_resets_a_password_and_is_told_of_a_role_changed_meanwhile(visit, client):
    name = "dr.maria.fernanda.de.la.santisima.trinidad@radiology.example"
    client("junior", name)
    page = visit("/ui/admin/tokens", "admin", viewport={"width": 390, "height": 844})
    expect(page.get_by_role("button", name="Revoke").first).to_be_in_viewport(ratio=1)
    page.goto("/ui/admin/accounts")
    row, dialog = page.locator("tr", has_text=name), page.get_by_role("dialog")
    expect(row.get_by_role("button", name="Disable")).to_be_in_viewport(ratio=1)
    row.get_by_role("button", name="Reset password").click()
    expect(dialog).to_contain_text("tokens go on working")
    page.get_by_label("New password").fill(PASSWORD)
    page.keyboard.press("Enter")
    expect(page.locator("#toasts")).to_contain_text("is reset")

    row.get_by_role("button", name="Change role").click()
    client("admin", "another").patch(f"/admin/users/{name}", json={"role": "lead"})
    dialog.get_by_role("combobox").select_option("senior")
    dialog.get_by_role("button", name="Change role").click()
    expect(dialog).to_contain_text("just made this account lead")
    expect(row).to_contain_text("lead")


def test_a_comment_survives_the_end_of_a_session(visit, make_case, db):
    page = visit(f"/ui/cases/{make_case().id}", "junior")
    shows_slice(page)
    users.set_password(db, users.named(db, "junior"), PASSWORD)
    db.commit()
    page.get_by_label("Comment").fill("Worth keeping")
    page.keyboard.press("Escape")

    with page.context.expect_page() as opened:
        page.get_by_role("link", name="Sign in again").click()
    sign_in(opened.value, "junior")
    expect(opened.value.locator("tr.case")).to_have_count(1)
    page.get_by_role("button", name="Not saved").click()

    expect(page.locator("#feedback-state")).to_have_text("Saved")
