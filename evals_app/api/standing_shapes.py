from pydantic import Field

from harnesses_app.api.shapes import Shape


class StandingOut(Shape):
    text: str = Field(description='Such as "agreed with people on 52 of 60", or "not checked yet".')
    labelled: int = Field(description="The answers that count for these rubrics and judges, over all runs.")
    agreed: int
    rubrics: int
    unchecked_rubrics: int
