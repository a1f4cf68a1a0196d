"""Users' text on a terminal."""


def safe(text: str) -> str:
    """One line in which control characters are spelt out, so that a key cannot move the cursor."""
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)
