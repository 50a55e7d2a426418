"""An admin names a PACS and tests it, and a reader sends it a result."""

from zipfile import ZipFile

from playwright.sync_api import expect

from tests.browser.chromium import shows_slice
from tests.pacs.fetching.scripted import scripted_pacs
from tests.pacs.network import archive, name_peer
from tests.servers import HOST, free_port


def test_a_result_goes_from_the_viewer_to_a_peer_that_the_admin_added(visit, make_case, work):
    case, port = make_case("CAP", study_uid="1.2.3"), free_port()
    admin = visit("/ui/admin/pacs", "admin")
    expect(admin.locator("#listener")).to_contain_text("The listener is off")
    admin.get_by_role("button", name="Add a peer").click()
    for label, text in (("AE title", "ARCHIVE"), ("Host", HOST), ("Port", str(port))):
        admin.get_by_label(label, exact=True).fill(text)
    admin.get_by_role("button", name="Save").click()
    admin.get_by_role("button", name="Echo").click()
    expect(admin.locator("#peers")).to_contain_text("Nothing answers")

    reader = visit(f"/ui/cases/{case.id}", "junior", "ann")
    shows_slice(reader)

    def choose(text):
        if not reader.get_by_text(text).is_visible():
            reader.locator("#case-menu summary").click()
        reader.get_by_text(text).click()

    with reader.expect_download() as download:
        choose("Download DICOM results")
    assert ZipFile(download.value.path()).namelist() == ["heatmap-1.dcm", "report.dcm"]
    choose("Send to the PACS")
    reader.get_by_role("button", name="Send", exact=True).click()
    expect(reader.locator("#toasts")).to_contain_text("queued for ARCHIVE")
    work()
    admin.reload()
    expect(admin.locator("#deliveries")).to_contain_text("1 attempt")

    with archive(port) as got:
        with admin.expect_response("**/retry"):
            admin.get_by_role("button", name="Try now").click()
        work()
        admin.get_by_role("button", name="Echo").click()
        expect(admin.locator("#peers")).to_contain_text("Answered")
    expect(admin.locator("#deliveries")).to_contain_text("Stored")
    assert len(got) == 2


def test_an_admin_fetches_a_list_and_sees_what_was_not_found(visit, site, work):
    with scripted_pacs([]) as pacs:
        name_peer(site, "PACS", pacs.port)
        admin = visit("/ui/admin/pacs", "admin", viewport={"width": 390, "height": 800})
        admin.get_by_role("button", name="Fetch studies").click()

        def choose(content):
            file = {"name": "list.csv", "mimeType": "text/csv", "buffer": content}
            admin.get_by_label("List", exact=True).set_input_files(file)
            admin.get_by_role("button", name="Fetch", exact=True).dblclick()

        choose(b"accession,label\nA1,flu\n")
        expect(admin.get_by_role("dialog")).to_contain_text("line 2: the label must be")
        choose(b"accession\n<b>A1\n")
        admin.get_by_role("button", name="Stop").click()
        admin.get_by_role("button", name="Go on").click()
        expect(admin.locator("#pulls")).to_contain_text("Running")
        work()
    admin.reload()
    expect(admin.locator("#pulls tr")).to_have_count(1)
    assert admin.locator(".table-wrap").evaluate_all(
        "all => all.every(one => one.scrollWidth <= one.clientWidth)"
    )
    admin.get_by_role("button", name="Show missed").click()
    expect(admin.get_by_role("dialog")).to_contain_text("Line 2, <b>A1: Not found")
