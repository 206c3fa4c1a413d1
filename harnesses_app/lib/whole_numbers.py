"""Reading a whole number from an address, a form or a variable."""


def read_whole_number(text: str, max_digits: int = 9) -> int | None:
    """None unless the text is only the digits 0 to 9. With the default limit, the number fits any integer column."""
    if text.isascii() and text.isdigit() and len(text) <= max_digits:
        return int(text)
    return None
