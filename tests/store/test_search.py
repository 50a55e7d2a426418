from hypothesis import given, settings
from hypothesis import strategies as st

from drapnet.store.tables.search import SEARCHED, folded, search_text

POSTGRES_INDEX_ENTRY = 2704
OTHER_COLUMNS = 200


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.text(max_size=8))
def test_a_name_is_found_by_its_own_letters_and_never_outgrows_the_index(name):
    stored = search_text({"patient_name": name})
    assert all(word in stored for word in folded(name).split())
    longest = search_text(dict.fromkeys(SEARCHED, name * 300))
    assert len(longest.encode()) <= POSTGRES_INDEX_ENTRY - OTHER_COLUMNS
