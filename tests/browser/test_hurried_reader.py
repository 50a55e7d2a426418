"""A second tab, a second senior, a double click, and a key that is pressed too soon."""

from playwright.sync_api import expect

from drapnet import audit
from drapnet.store.tables.uploads import Upload
from tests.browser.chromium import drag, shows_slice
from tests.readers import agree, put, vote

PHONE = {"width": 390, "height": 800}
DROP = "() => { const t = new DataTransfer(); t.items.add(new File(['x'], 'a.png')); return t; }"

# The controls that lie off the screen to one side, and the page itself if it is too wide.
OUT_OF_REACH = """() => {
  const hidden = [...document.querySelectorAll("a, button, input, select, summary")].filter((control) => {
    const { left, right, width } = control.getBoundingClientRect();
    return width > 1 && control.checkVisibility() && (left < 0 || right > innerWidth);
  });
  const wide = document.documentElement.scrollWidth > innerWidth;
  return [...(wide ? ["the page"] : []), ...hidden.map((control) => control.outerHTML)];
}"""


def reading(client, case):
    return client.get(f"/cases/{case.id}").json()["reading"]


def open_case(visit, case, *who):
    page = visit(f"/ui/cases/{case.id}", *who)
    shows_slice(page)
    return page


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def drop(page):
    page.dispatch_event("main", "drop", {"dataTransfer": page.evaluate_handle(DROP)})


def test_a_second_tab_erases_nothing_and_saved_means_saved(visit, make_case, client):
    case = make_case("SPT")
    first, second = open_case(visit, case, "junior"), open_case(visit, case, "junior")
    first.keyboard.press("s")
    first.keyboard.press("o")
    drag(first, (0, 0), (100, 0), (100, 100), (0, 100))
    first.get_by_label("Cavity").check()
    expect(first.locator("#feedback-state")).to_have_text("Saved")
    first.get_by_label("Comment").fill("Thick wall")
    expect(first.locator("#feedback-state")).to_have_text("Not saved yet")
    first.keyboard.press("Escape")
    expect(first.locator("#feedback-state")).to_have_text("Saved")

    second.get_by_role("button", name="Helped").dblclick()

    expect(second.get_by_label("Comment")).to_have_value("Thick wall")
    expect(second.locator("#feedback-state")).to_have_text("Saved")
    mine = reading(client("junior"), case)["my_feedback"]
    kept = (mine["heatmap"], mine["comment"], mine["key_slices"], len(mine["outlines"]), mine["patterns"])
    assert kept == ("helped", "Thick wall", [1], 1, ["cavity"])
    second.goto(f"/ui/cases/{case.id}/report")
    expect(second.locator("#report")).to_contain_text("Cavity")


def test_a_key_pressed_before_the_next_case_shows_does_nothing(visit, make_case, client):
    first, second = make_case("CAP"), make_case("HC")
    page, held = open_case(visit, first, "junior"), []
    page.route("**/cases/next?*", lambda route: held.append(route))
    page.keyboard.press("5")
    expect(page.locator("#vote-note")).to_have_text(
        "You voted Another disease. Now pick the slices that show it."
    )
    with page.expect_request("**/cases/next?*"):
        page.keyboard.press("n")

    page.keyboard.press("4")
    page.locator("#vote [value=SPT]").click()
    held[0].continue_()

    page.wait_for_url(f"/ui/cases/{second.id}")
    assert reading(client("junior"), first)["my_vote"]["label"] == "other"
    assert reading(client("junior"), second)["my_vote"] is None


def test_undoing_a_final_label_asks_first_even_if_it_became_final_unseen(visit, make_case, client):
    case, ann = make_case("CAP"), client("junior", "ann")
    vote(ann, case, "CAP")
    page = open_case(visit, case, "junior", "ann")
    vote(client("junior", "bob"), case, "CAP")

    page.keyboard.press("0")
    expect(page.get_by_role("dialog")).to_contain_text("the final label Community-acquired pneumonia")
    page.keyboard.press("Enter")

    expect(page.get_by_role("dialog")).to_have_count(0)
    assert reading(ann, case)["my_vote"]["label"] == "CAP"
    page.keyboard.press("0")
    press(page, "Pass anyway")
    expect(page.locator("#consensus")).to_have_text("Awaiting votes")


def test_a_second_confirmed_diagnosis_warns_and_both_are_in_the_history(visit, make_case, client):
    case = make_case("CAP")
    page = open_case(visit, case, "senior", "sam")
    press(page, "Record a confirmed diagnosis")
    page.get_by_role("combobox", name="Diagnosis").select_option("CAP")
    page.get_by_label("Confirmed by").select_option("PCR")
    put(client("senior", "sue"), case, "confirmation", label="SPT", method="culture")

    press(page, "Record")
    expect(page.get_by_role("dialog")).to_contain_text("This case changed")
    press(page, "Record")
    expect(page.get_by_role("dialog")).to_contain_text("already has a confirmed diagnosis")
    page.get_by_label("Replace the earlier diagnosis").check()
    press(page, "Record")

    expect(page.locator("#readers")).to_contain_text("Confirmed: PCR")
    expect(page.locator("#history")).to_contain_text("sue confirmed Tuberculosis (Culture)")


def test_a_long_reason_is_kept_and_an_overtaken_settlement_says_so(visit, make_case, client):
    case, bob = make_case("CAP"), client("junior", "bob")
    vote(client("junior", "ann"), case, "CAP")
    vote(bob, case, "SPT")
    vote(client("senior"), case, "HC")
    page = open_case(visit, case, "senior")
    page.get_by_role("button", name="Settle the case").dblclick()
    page.get_by_role("combobox", name="Diagnosis").select_option("SPT")
    page.get_by_label("Reason").fill("x" * 5001)

    press(page, "Settle")

    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("The reason is too long.")
    expect(page.get_by_label("Reason")).to_have_value("x" * 5001)
    page.get_by_label("Reason").fill("A cavity.")
    press(page, "Settle")
    expect(page.locator("#readers")).to_contain_text("Settled")
    vote(bob, case, "CAP")
    page.reload()
    expect(page.locator("#readers")).to_contain_text("overtaken by the votes")
    expect(page.locator("#readers")).not_to_contain_text("Settled")


def test_a_deletion_names_the_pacs_copy_and_is_refused_once_the_case_has_changed(visit, make_case, client):
    case = make_case("CAP")
    page = open_case(visit, case, "admin")
    page.locator("#case-menu summary").click()
    press(page, "Delete this case")
    expect(page.get_by_role("dialog")).to_contain_text("The PACS keeps its copy")
    agree(client, case, "CAP")

    press(page, "Delete")

    expect(page.locator("#toasts")).to_contain_text("This case changed")
    expect(page.locator("#consensus")).to_contain_text("Final")


def test_the_box_for_one_scan_clears_and_send_again_sends_once(visit):
    page, held = visit("/ui/upload", "junior"), []
    page.route("**/predict?*", lambda route: held.append(route))
    page.route("**/predict?*", lambda route: route.abort(), times=1)
    page.locator("#one-case").check()
    drop(page)
    expect(page.locator("#one-case")).not_to_be_checked()

    page.get_by_role("button", name="Send again").dblclick()

    expect(page.locator("#sending")).to_contain_text("Sending 1 file")
    [again] = held
    assert b'name="one_case"' in again.request.post_data_buffer
    again.continue_()
    expect(page.locator("#outcome")).to_contain_text("Waiting for a worker")


def test_recent_uploads_are_worded_as_the_worklist_and_have_pages(visit, make_case, make_user, db):
    ann = make_user("junior", "ann")
    make_case("CAP", owner=ann, patient_name="Sørensen^Ida", study_date="20260905", needs_review=True)
    make_case("HC")
    db.add_all(Upload(owner_id=ann.id, status="failed") for _ in range(20))
    db.commit()
    page = visit("/", "junior", "ann", locale="de-DE")
    expect(page.locator("tr.case")).to_have_count(2)
    page.locator("[name=finding]").select_option("Clear")
    expect(page.locator(".headline")).to_have_text(["Clear lungs"])
    press(page, "Reset filters")
    expect(page.locator("tr.case")).to_have_count(2)
    page.get_by_label("Search").fill(page.locator("tr.case .when").first.inner_text())
    expect(page.locator("a.open")).to_have_text(["Sørensen, Ida"])
    words = page.locator("tr.case td").all_text_contents()[:3]

    page.goto("/ui/upload")
    expect(page.locator("#recent tr")).to_have_count(20)
    press(page, "Older")

    expect(page.locator("#recent .case-line")).to_have_text("".join(words))
    assert words[1].startswith("Abnormal: opacities in")
    assert words[2].startswith("Needs review")


def test_the_audit_log_shows_older_events_once_and_filters_by_the_id_that_it_shows(visit, make_case, db):
    case = make_case()
    for _ in range(120):
        audit.record(db, None, "export", "f" * 32)
    audit.record(db, None, "download", case.id)
    db.commit()
    page = visit("/ui/admin/audit", "admin")

    page.get_by_role("button", name="Show older").dblclick()

    expect(page.locator("#events .badge", has_text="export")).to_have_count(120)
    page.get_by_label("Case or upload id").fill(page.locator(f"[title='{case.id}']").inner_text())
    page.keyboard.press("Enter")
    expect(page.locator("#events .badge")).to_have_text(["download"])


def test_every_control_of_every_list_page_is_in_reach_on_a_phone(visit, make_case, make_user):
    lead = make_user("lead", "a.reader.with.a.long.name@radiology.example.org")
    make_case("CAP", owner=lead, patient_name="Featherstonehaugh" * 4, accession="9" * 64, needs_review=True)
    page = visit("/ui/admin", "lead", lead.name, viewport=PHONE)
    admin_pages = page.locator("main nav a").evaluate_all("links => links.map(link => link.pathname)")
    for path in ["/", "/ui/upload", "/ui/password", "/ui/model-card", *admin_pages]:
        page.goto(path)
        expect(page.locator("[aria-busy]")).to_have_count(0)
        for width in (640, 390):
            page.set_viewport_size(PHONE | {"width": width})
            assert page.evaluate(OUT_OF_REACH) == [], (path, width)
