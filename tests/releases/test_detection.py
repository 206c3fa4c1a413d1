"""The comparisons that the other tests rest on notice a loss."""

import pytest

from tests.releases.key_paths import schema_paths
from tests.releases.recorded_calls import losses
from tests.releases.variables import variables_in_python


@pytest.mark.parametrize("rows", [[{}], [{"n": 2}], [{"n": True}], [{"n": None}], [], [{"n": 1}] * 2, None])
def test_a_missing_key_or_another_value_is_a_loss(rows):
    assert len(list(losses({"rows": [{"n": 1}]}, {"rows": rows}))) == 1


def test_a_new_key_is_no_loss():
    assert list(losses({"rows": [{"n": 1}]}, {"rows": [{"n": 1, "m": 2}], "total": 1})) == []


def test_a_variable_counts_only_where_code_names_it():
    source = '''
"""AGENTIC_IN_DOCSTRING"""
# variable("AGENTIC_IN_COMMENT")
flag(help="default: AGENTIC_IN_HELP")
variable("AGENTIC_READ")
def setting(suffix):
    return variable(f"AGENTIC_K8S_{suffix}")
setting("NAMESPACE")
'''
    assert variables_in_python(source) == {"AGENTIC_READ", "AGENTIC_K8S_NAMESPACE"}


def test_a_schemas_keys_are_found_through_references_that_loop():
    node = {"properties": {"kind": {"enum": ["leaf"]}, "children": {"items": {"$ref": "#/$defs/Node"}}}}
    schema = {"anyOf": [{"$ref": "#/$defs/Node"}], "$defs": {"Node": node}}
    assert set(schema_paths(schema, schema)) == {".kind", ".kind=leaf", ".children"}
