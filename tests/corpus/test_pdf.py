import pytest

from sematopic.errors import InputError


def build_pdf(*pages):
    """A PDF whose pages are lists of (x, y, text), drawn in that order. \\256 is the ligature "fi"."""
    font = "<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    kids = " ".join(f"{3 + 2 * index} 0 R" for index in range(len(pages)))
    objects = ["<</Type/Catalog/Pages 2 0 R>>", f"<</Type/Pages/Count {len(pages)}/Kids[{kids}]>>"]
    for page in pages:
        drawing = "\n".join(f"BT /F 10 Tf {x} {y} Td ({text}) Tj ET" for x, y, text in page)
        contents = f"{len(objects) + 2} 0 R"
        objects += [
            f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]/Resources{font}/Contents {contents}>>",
            f"<</Length {len(drawing)}>>stream\n{drawing}\nendstream",
        ]
    body = "".join(f"{number} 0 obj\n{content}\nendobj\n" for number, content in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer<</Root 1 0 R>>\n%%EOF"


def build_column(x, *lines):
    return [(x, 600 - 12 * row, line) for row, line in enumerate(lines)]


def get_text(corpus):
    return " ".join(corpus.table["text"][0].split())


@pytest.mark.parametrize("is_interleaved", [False, True])
def test_columns_are_read_in_order_however_they_were_drawn(read_content, is_interleaved):
    left = [
        f"{start} the left column goes on with line {n}"
        for n, start in enumerate(["And", "so", "then", "now"])
    ]
    right = [f"the right column follows with its own line {n}" for n in "abcd"]
    lines = build_column(40, *left) + build_column(320, *right)
    title = (150, 650, "A title that is long enough to span both of the columns")
    page = [title, *(sorted(lines, key=lambda line: -line[1]) if is_interleaved else lines)]
    assert get_text(read_content(build_pdf(page), "a.pdf")) == " ".join([title[2], *left, *right])


def test_running_headers_are_removed_and_hyphenated_words_rejoined(read_content):
    bodies = [
        ("Care at home is based on the \\256rst home-", "based plan for rehabili-"),
        ("tation of patients.",),
    ]
    pages = [
        [(40, 770, f"Journal of Things 12, page {n}"), *build_column(40, *body), (300, 30, str(n))]
        for n, body in enumerate(bodies, 1)
    ]
    assert get_text(read_content(build_pdf(*pages), "a.pdf")) == (
        "Care at home is based on the first home-based plan for rehabilitation of patients."
    )


def test_references_are_removed_and_an_appendix_is_kept(read_content):
    kept = ["Contents", "References", *["Some words of the body."] * 10]
    cited = [
        "7. References",
        "Li B. On things.",
        "J Things 2014.",
        "Ray E. More things, 2015,",
        "pages 1 to 9.",
    ]
    appendix = ["Appendix A", "Data from 2016."]
    assert get_text(read_content(build_pdf(build_column(40, *kept, *cited, *appendix)), "a.pdf")) == " ".join(
        kept + appendix
    )


def test_scanned_pages_are_reported(read_content):
    assert "page 2" in read_content(build_pdf(build_column(40, "A cover page"), []), "a.pdf").notes[0]
    with pytest.raises(InputError, match="OCR"):
        read_content(build_pdf([]), "a.pdf")
