import pytest
from hypothesis import given
from hypothesis import strategies as st

from harnesses_app.runtime.capabilities.table import CAPABILITIES
from harnesses_app.runtime.layers import CapabilityUse, InitialFile, Layer
from harnesses_app.runtime.merge import merge

refs = st.lists(st.sampled_from(list(CAPABILITIES)), max_size=5)
layers = st.lists(
    refs.map(lambda names: Layer(kind="harness", capabilities=[CapabilityUse(ref=n) for n in names])),
    max_size=4,
)


@given(layers, layers)
@pytest.mark.lengthy
def test_later_layers_only_add_and_never_reorder(earlier, later):
    before, after = (
        [(index, c.ref) for index, c in merge(stack).placed] for stack in (earlier, earlier + later)
    )
    order = [ref for _, ref in after]
    assert after[: len(before)] == before and len(set(order)) == len(order)
    assert {use.ref for layer in earlier + later for use in layer.capabilities} <= set(order)
    assert all(
        order.index(needed) < order.index(c.ref)
        for c in merge(earlier + later).capabilities
        for needed in c.needs
    )


def test_the_later_file_and_setting_win():
    first = Layer(
        kind="agent", initial_files=[InitialFile(path="/a", content="1", is_readonly=True)], max_iterations=3
    )
    setup = merge(
        [first, Layer(kind="session", initial_files=[InitialFile(path="/workspace//a", content="2")])]
    )
    assert (setup.new_workspace().get("a").content, setup.max_iterations) == (b"2", 3)
