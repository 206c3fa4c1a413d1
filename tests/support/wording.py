"""What a page must not say to someone who has only a browser."""

import re

from bs4 import BeautifulSoup

FLAG = re.compile(r"(?<![\w(-])--[a-z]{2,}|(?<!var)\(--[a-z]{2,}")
VALIDATOR_WORDS = re.compile(r"(?i)should (match|have|be) |valid (integer|number)|after validation|\[a-z")


def text_of(response):
    return BeautifulSoup(response.content, "html.parser").get_text()
