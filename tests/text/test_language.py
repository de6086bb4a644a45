"""Detection of text that is not English."""

import pytest

from tsa_desktop.text.language import is_non_english


@pytest.mark.parametrize(
    "text",
    [
        "Je n'arrive plus à suivre les cours en ligne, c'est vraiment trop difficile pour moi",
        "Las clases en línea me están volviendo loca, no entiendo nada",
        "Belajar online bikin pusing, tugasnya banyak banget",
        "Ich habe keine Lust mehr auf diesen Unterricht, was für ein Tag",
        "オンライン授業はもう疲れた",
        "Дистанционное обучение это ужас https://t.co/abc #online",
    ],
)
def test_non_english_text_is_detected(text):
    assert is_non_english(text)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "😂😂😂",
        "ok",
        "Hahahaha! Brilliant.",
        "@jose_luis https://t.co/x",
        "zoom fatigue lol smh",
        "𝗚𝗿𝗲𝗮𝘁 𝗼𝗻𝗹𝗶𝗻𝗲 𝗰𝗹𝗮𝘀𝘀 𝘁𝗼𝗱𝗮𝘆",
    ],
)
def test_short_or_ambiguous_text_is_treated_as_english(text):
    assert not is_non_english(text)
