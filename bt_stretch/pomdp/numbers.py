"""Numbers as model files write them."""

import re

NUMBER = re.compile(r"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?")


def not_a_number(token: str) -> str:
    hint = "; write numbers with a decimal point, and put spaces between them" if "," in token else ""
    return f"'{token[:40]}' is not a number{hint}"
