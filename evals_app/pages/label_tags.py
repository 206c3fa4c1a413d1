from django import template

register = template.Library()


@register.simple_tag
def label_controls(trial: object) -> str:
    return ""
