"""Text with random edits."""

from helpers.texts import FILES, FORMS
from hypothesis import given, settings
from hypothesis import strategies as st

import qswap as qs

TEXTS = [
    *((qs.load_ensemble, text) for text in FORMS.values()),
    *((qs.load_samples, text) for text in FILES.values()),
    (qs.load_records, "first,second,outcome,count\na1,b1,0,5\na2,b1,1,2\na1,a2,0,1\n"),
]


@settings(max_examples=1500)
@given(
    st.sampled_from(TEXTS),
    st.integers(0, 200),
    st.integers(0, 9),
    st.text('01.,;:-+ej"[]{}() \t\n#x', max_size=4),
)
def test_edited_text_is_read_or_refused_in_plain_words(
    tmp_path_factory, case, place, length, insert
):
    (reader, text), path = case, tmp_path_factory.getbasetemp() / "edited.txt"
    place %= len(text)
    path.write_text(text[:place] + insert + text[place + length :], encoding="utf-8")
    try:
        reader(path)
    except ValueError as error:
        assert "edited.txt" in str(error) and type(error.__cause__) is ValueError
