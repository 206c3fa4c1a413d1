"""With this folder on PYTHONPATH, a process can look up no name, and can connect only to the scripted model."""

import os
import sys
from urllib.parse import urlsplit

MODEL = urlsplit(os.environ["OPENAI_BASE_URL"])


def refuse_other_addresses(event, arguments):
    is_lookup = event in ("socket.getaddrinfo", "socket.gethostbyname") and arguments[0] != MODEL.hostname
    is_connection = event == "socket.connect" and arguments[1] != (MODEL.hostname, MODEL.port)
    if is_lookup or is_connection:
        raise ConnectionRefusedError("this test reaches no other address")


sys.addaudithook(refuse_other_addresses)
