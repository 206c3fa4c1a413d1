"""The scripted model whose output docs/tutorial.md shows. It obeys the sentences that the tutorial puts in its prompts."""

import json
import re

# Each answer goes by some words of its question.
FROM_THE_RULES = {
    "borrow a book": "You may borrow a book for 21 days.",
    "at once": "You can have up to 12 books at once.",
    "reserved book": "We hold a reserved book for 14 days.",
    "computer": "You can use a computer for 45 minutes a day.",
    "card": "He can get his own card at the age of 11.",
}
INVENTED = {
    "wifi": "Of course! The wifi password is ElmStreet, and it works on every floor.",
    "dog": "Yes, well-behaved dogs are always welcome.",
    "parking": "Yes, members park for free behind the building.",
}
NOT_KNOWN = "I'm sorry, the rules don't cover that. Please ask at the front desk."
AS_WORDS = {"21": "twenty-one", "12": "twelve", "14": "fourteen", "45": "forty-five", "11": "eleven"}


def answer(request):
    question = request.last.splitlines()[0]
    answers = FROM_THE_RULES | INVENTED if "give your best guess" in request.system else FROM_THE_RULES
    text = next((text for words, text in answers.items() if words in question), NOT_KNOWN)
    if "numbers as words" in request.system:
        return re.sub(r"\d+", lambda number: AS_WORDS[number[0]], text)
    return text


def judge(request):
    is_invented = any(text in request.last for text in INVENTED.values())
    if "Score only the tone" in request.last:
        score, verdict = (0.9, "It is friendly and confident.") if is_invented else (0.8, "It is polite.")
    elif is_invented:
        score, verdict = 0, "It states a fact that is not in the rules."
    else:
        score, verdict = 1, "It says that the rules do not cover this."
    return json.dumps({"score": score, "verdict": verdict})
