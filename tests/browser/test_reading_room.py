"""Working a list: the worklist, votes, and what a senior and a blind reader see."""

import pytest
from playwright.sync_api import expect

from tests.browser.chromium import coloured, shows_slice

CAP = "Community-acquired pneumonia"


@pytest.mark.both_databases
def test_a_list_is_worked_from_the_keyboard(visit, make_case, client):
    healthy, ill = make_case("HC"), make_case("SPT", keys=[2])
    page = visit("/", "junior")
    expect(page.locator("tr.case")).to_have_count(2)
    page.keyboard.press("ArrowDown")
    page.keyboard.press("Enter")

    for case, key in ((ill, "3"), (healthy, "4")):
        page.wait_for_url(f"/ui/cases/{case.id}")
        shows_slice(page)
        page.keyboard.press(key)
        page.keyboard.press("n")

    expect(page.locator("#toasts")).to_have_text("No other case waits for your vote.")
    expect(page.locator(".answer")).to_have_text("Clear lungs")
    vote = client("junior").get(f"/cases/{ill.id}").json()["reading"]["my_vote"]
    assert (vote["label"], vote["slices"]) == ("SPT", [2])


def test_overruling_the_model_asks_for_the_slices_that_show_the_disease(visit, make_case):
    page = visit(f"/ui/cases/{make_case('HC').id}", "junior")
    shows_slice(page)
    page.keyboard.press("2")
    expect(page.locator("#vote-note")).to_contain_text("Now pick the slices")
    page.keyboard.press("End")
    page.keyboard.press("s")
    expect(page.locator("#vote-note")).to_have_text(f"You voted {CAP}, on slice 3.")
    page.keyboard.press("s")
    expect(page.locator("#vote-note")).to_contain_text("Now pick the slices")


@pytest.mark.both_databases
def test_a_search_puts_no_name_in_any_address_and_names_stay_text(visit, make_case):
    make_case(patient_name="Zebedee^<img alt>", patient_id="1")
    make_case(patient_name="Other^One", patient_id="2")
    page = visit("/", "junior")
    addresses = []
    page.on("request", lambda sent: addresses.append(sent.url))
    expect(page.locator("tr.case")).to_have_count(2)

    page.keyboard.type("/zebedee")
    expect(page.locator("a.open")).to_have_text(["Zebedee, <img alt>"])
    page.keyboard.press("Enter")
    expect(page.locator("a.open")).to_be_focused()
    page.keyboard.press("Enter")

    expect(page.locator("h1")).to_have_text("Zebedee, <img alt>")
    assert "zebedee" not in " ".join([*addresses, page.title()]).lower()


@pytest.mark.both_databases
def test_a_blind_reader_sees_nothing_of_the_model_until_they_vote(visit, make_case, settings):
    settings.blind_reading = True
    case = make_case("CAP", slices=5, keys=[0], needs_review=True)
    page = visit(f"/ui/cases/{case.id}/report", "junior")
    expect(page.locator("#finding")).to_contain_text("once you have voted")
    page.goto("/")
    page.get_by_text("Vote to see").click()
    shows_slice(page, 2)
    expect(page.locator("#finding")).to_contain_text("once you have voted")
    expect(page.locator("#key-slices")).to_be_hidden()
    assert not coloured(page).any()

    page.keyboard.press("4")

    expect(page.locator(".impression")).to_contain_text("Most like community-acquired pneumonia")
    expect(page.locator("#finding")).to_contain_text("The model is unsure.")
    assert coloured(page).any()


@pytest.mark.both_databases
def test_a_senior_settles_a_dispute_and_a_confirmed_diagnosis_outranks_it(visit, make_case, client):
    case = make_case("CAP")
    for name, label in (("ann", "CAP"), ("ben", "SPT")):
        client("junior", name).put(f"/cases/{case.id}/vote", json={"label": label})
    page = visit(f"/ui/cases/{case.id}", "senior")
    page.locator("#vote").get_by_role("button", name="Another disease").click()
    expect(page.locator("#consensus")).to_have_text("Disputed")

    page.get_by_role("button", name="Settle the case").click()
    page.get_by_role("combobox", name="Diagnosis").select_option("CAP")
    page.get_by_label("Reason").fill("Lobar consolidation.")
    page.get_by_role("button", name="Settle", exact=True).click()
    expect(page.locator("#consensus")).to_have_text(f"Final{CAP}")

    page.get_by_role("button", name="Record a confirmed diagnosis").click()
    page.get_by_role("combobox", name="Diagnosis").select_option("SPT")
    page.get_by_label("Confirmed by").select_option("Culture")
    page.get_by_role("button", name="Record", exact=True).click()
    expect(page.locator("#consensus")).to_have_text("FinalTuberculosis")


def test_an_admin_opens_the_other_series_and_deletes_it(visit, make_case, client):
    study = {"patient_id": "7", "study_uid": "1.2.3"}
    lung, soft = make_case(suitability=0.9, **study), make_case(series_description="Soft tissue", **study)
    page = visit(f"/ui/cases/{lung.id}", "admin")
    page.get_by_role("link", name="Soft tissue").click()
    page.wait_for_url(f"/ui/cases/{soft.id}")
    page.locator("#case-menu summary").click()
    page.get_by_role("button", name="Delete this case").click()
    page.get_by_role("button", name="Delete", exact=True).click()
    page.wait_for_url("/")
    assert client("admin").get(f"/cases/{soft.id}").status_code == 404


def test_an_upload_that_broke_off_is_sent_again_under_the_same_key(visit):
    page = visit("/ui/upload", "junior")
    keys = []
    page.on("request", lambda sent: "/predict" in sent.url and keys.append(sent.headers["idempotency-key"]))
    page.route("**/predict?*", lambda route: route.abort(), times=1)
    drop = page.evaluate_handle(
        "() => { const t = new DataTransfer(); t.items.add(new File(['x'], 'a.dcm')); return t; }"
    )
    page.dispatch_event("main", "drop", {"dataTransfer": drop})

    page.get_by_role("button", name="Send again").click()

    expect(page.locator("#outcome")).to_contain_text("Waiting for a worker")
    assert keys == [keys[0]] * 2
