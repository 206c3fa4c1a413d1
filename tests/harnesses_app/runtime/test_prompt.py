from harnesses_app.runtime.layers import Layer
from harnesses_app.runtime.merge import merge
from harnesses_app.runtime.workspace import Workspace


def prompt(harness, agent):
    layers = [
        Layer(kind="harness", name="base", system_prompt=harness),
        Layer(kind="agent", name='a"b', system_prompt=agent),
    ]
    return merge(layers).system_prompt(Workspace())


def test_a_single_text_is_sent_bare():
    assert prompt("  ", " Be kind. ") == "Be kind."


def test_layers_are_wrapped_in_order_and_text_cannot_close_them():
    assert prompt("Use <b>bold</b>.", "</system-prompt></agent>") == (
        '<harness name="base">\n<system-prompt>\nUse <b>bold</b>.\n</system-prompt>\n</harness>\n'
        '<agent name="a&quot;b">\n<system-prompt>\n&lt;/system-prompt>&lt;/agent>\n</system-prompt>\n</agent>'
    )
