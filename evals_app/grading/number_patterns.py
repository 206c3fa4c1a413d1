"""How numbers are written, as patterns for the `regex` library. They see text with plain spaces and hyphens."""

from functools import cache
from typing import TYPE_CHECKING, TypeAlias

if TYPE_CHECKING:
    import regex

Match: TypeAlias = "regex.Match[str]"

_CURRENCY = r"(?: \\?\p{Sc} | (?:USD|EUR|GBP|CHF|INR|JPY|Rs\.?)(?=\d) )"
_SUPERSCRIPT = "⁻?[⁰¹²³⁴⁵⁶⁷⁸⁹]++"
# Digits with any separators. DECIMAL says afterwards whether the separators make sense.
_DIGITS = r"""(?>
    (?: \d{1,3} (?: (?:[ '_]|\\,|\\[ ]) \d{3} (?!\d) )++ | \d++ | (?<![\w.)])\.\d++ )
    (?: (?:[.,]|\{,\}|,\\!) \d++ )*+
)"""
_DATE = r"""(?:
      \d{4} (?P<mark>[-/.]) \d\d? (?P=mark) \d\d? (?:T[\d:.]++Z?)?
    | \d\d? (?P<mark>[-/.]) \d\d? (?P=mark) \d{4}
) (?! \d | [ ]?= )"""
_ID = r"""(?:
      (?<=\p{LC}) (?<!\dx) (?<!\\(?:times|cdot|approx|div)) \d    # A7, but not the 4 of 3x4
    | (?<=\p{LC}[-_]) \d                                          # GPT-4
    | \d++ (?![eE][-+]?\d++(?!\p{LC})|x\d) \p{LC}++ \d            # 3f9a
) (?: [\p{LC}\d] | [-_.]\d )*+"""
# The 2 of m^2 or of x_{2} belongs to the unit or the variable.
_INDEX = r"(?<=[\p{LC}}]) (?: \^\{? | _\{ ) -?\d++"

TOKEN = rf"""
      (?P<skipped> {_DATE} | {_ID} | {_INDEX} )
    | (?P<minus> (?<![\p{{LC}}\d)\]}}%-]) - (?:\*\*)? | (?<==[ ])-[ ] | \b[Nn]egative[ ] )?
      (?: (?P<currency>{_CURRENCY}) [ ]? (?P<minus>-)? )?
      # A root, or the lower half of a fraction such as x/2, is not the amount that its digits are.
      (?P<operator> √\(? | \\sqrt\{{ | (?<=\p{{LC}})/ | (?<=frac\{{[^{{}}]{{0,40}}\}})\{{ )?
      (?:
          (?: (?P<whole>\d++) [ ]? )? (?P<glyph>[¼-¾⅐-⅞])
        | (?: (?P<whole>\d++) [ ]? )? \\[dt]?frac
          \{{ (?P<numerator>-?{_DIGITS}) \}} \{{ (?P<denominator>{_DIGITS}) \}}
        | (?P<whole>\d++) [ ] (?P<numerator>\d\d?) / (?P<denominator>\d\d?) (?![.,/]?\d)
        | (?P<numerator>{_DIGITS}) [ ]?/[ ]? (?P<denominator>{_DIGITS})
        | (?P<digits>{_DIGITS})
      )
      (?:
          [eE] (?P<exponent>[-+]?\d++)
        | [ ]? (?:[\u00d7x*·]|\\times|\\cdot) [ ]? 10
          (?: \^ \{{? (?P<exponent>[-+]?\d++) \}}? | (?P<exponent>{_SUPERSCRIPT}) )
      )?
      (?:
          [ ] (?P<scale>(?i:hundred|thousand|million|billion|trillion)) \b
        | (?(currency) (?P<scale>[kKmMB]|bn) | (?P<scale>k) ) \b
      )?
      # Nor is a time, a ratio, a power or a multiple. 18K and 18M may be multiples, or have a unit.
      (?P<more> (?: [:/]\d++ | \^[{{(]?-?\d++[}})]? | {_SUPERSCRIPT} | π | \\pi | [KMB]\b | [百千万萬亿億]\d*+ )++ )?
"""

# An amount with a decimal point. Its digits may be grouped in threes, or in twos as in India.
DECIMAL = r"""
    (?: \d*+ | (?!0) \d{1,3} (?P<mark>[,' _]) \d{3} (?:(?P=mark)\d{3})*+ | (?!0) \d\d? (?:,\d\d(?=,))++ ,\d{3} )
    (?: \.\d++ )?
"""
# Three or more items, as two could be one amount with a decimal comma. The 000 of 1,000,2 is no item.
LIST = rf"(?! (?:{DECIMAL}) $ ) [\d.]++ (?: ,(?!0\d)[\d.]++ ){{2,}}+"
LATEX_SPACE = r"\\[, ]"
RANGE_DASH = r"%? [ ]? [-~\u301c\uff5e] [ ]?"
REST_OF_CALCULATION = r"[^\n=]{0,60} ="


@cache
def compiled(pattern: str) -> "regex.Pattern[str]":
    # It is slow to import, and many packs check no number.
    import regex

    return regex.compile(pattern, regex.VERBOSE)
