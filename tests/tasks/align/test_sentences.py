import textwrap

import pytest

from cosalign.formats.corpus.documents import DocumentReader

ENGLISH = [
    "Dr. Ames paid $4.50 for the map, which showed every path over the northern ridge.",
    "Was it worth the money?",
    "She thought so until the fog came down and hid both the path and the ridge from view.",
]


@pytest.mark.parametrize(
    ("lang", "text", "sentences"),
    [
        ("en", "A title\n\n" + textwrap.fill(" ".join(ENGLISH), 50), ["A title", *ENGLISH]),
        ("en", "Home\nAbout us\nContact", ["Home", "About us", "Contact"]),
        ("zh", "天亮了。我们走吧！你去哪里？", ["天亮了。", "我们走吧！", "你去哪里？"]),
        ("hi", "सुबह हो गई। चलो चलें।", ["सुबह हो गई।", "चलो चलें।"]),
        (
            "fr",
            "<html><style>a {}</style><h1>Caf&eacute;</h1>Il <i>pleut</i>\nfort.<br>Oui",
            ["Café", "Il pleut fort.", "Oui"],
        ),
    ],
)
def test_documents_are_split_into_sentences(lang, text, sentences):
    assert [sentence.text for sentence in DocumentReader(lang).sentences(text)] == sentences
