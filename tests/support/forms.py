"""Sending a page's form as a browser would, with its hidden fields."""

from bs4 import BeautifulSoup

FORM_KEY = "form_" + "0" * 32


def read_form(client, path, action):
    """The address and the fields of the page's first form that has this action."""
    page = BeautifulSoup(client.get(path).content, "html.parser")
    form = page.find(attrs={"name": "action", "value": action}).find_parent("form")
    return form.get("action", path), {"action": action} | fields_of(form)


def fields_of(form):
    fields = {}
    for control in form.select("input[name], textarea[name], select[name]"):
        if control.name == "textarea":
            fields[control["name"]] = control.text.removeprefix("\n")
        elif control.name == "select":
            fields[control["name"]] = (control.select_one("[selected]") or control.option)["value"]
        elif control.get("type") != "checkbox":
            fields[control["name"]] = control.get("value", "")
        elif control.has_attr("checked"):
            fields[control["name"]] = control.get("value", "on")
    return fields
