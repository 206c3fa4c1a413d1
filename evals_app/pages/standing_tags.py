from django import template

register = template.Library()


@register.simple_tag
def trial_standing(trial: object) -> str:
    return ""


@register.simple_tag
def judge_standing(*pack_runs: object) -> str:
    return ""


@register.simple_tag
def pack_standing(pack: object, scenario: object) -> str:
    return ""
