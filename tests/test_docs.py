from tests.support import capability_reference


def test_the_capability_reference_is_up_to_date():
    assert capability_reference.PAGE.read_text() == capability_reference.generated()
