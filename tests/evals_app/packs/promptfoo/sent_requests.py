"""Configs, with the requests that promptfoo sends for each. test_real_promptfoo.py confirms them."""

import json
from dataclasses import dataclass, field

DEFAULTS = {"model": "gpt-4o-mini", "temperature": 0, "max_tokens": 1024}
PROVIDER = "providers: [openai:gpt-4o-mini]\n"


@dataclass
class Example:
    config: str
    requests: list
    files: dict = field(default_factory=dict)

    def write(self, project):
        for name, text in self.files.items():
            project.write(name, text)
        text = project.write("promptfooconfig.yaml", self.config).read_text()
        project.write("promptfooconfig.yaml", text if "providers:" in text else PROVIDER + text)
        return "promptfooconfig.yaml"


def asks(*texts, system=None, **settings):
    """The texts are the user's and the assistant's in turn."""
    messages = [
        {"role": ("user", "assistant")[index % 2], "content": text} for index, text in enumerate(texts)
    ]
    if system:
        messages.insert(0, {"role": "system", "content": system})
    return (settings or DEFAULTS) | {"messages": messages}


def in_order(bodies):
    """With a message's one block of text as that text, which means the same to a provider."""

    def plain(content):
        return content if isinstance(content, str) else "".join(block["text"] for block in content)

    plain_bodies = []
    for body in bodies:
        messages = [{"role": "system", "content": body["system"]}] if "system" in body else []
        messages = [each | {"content": plain(each["content"])} for each in messages + body["messages"]]
        others = {key: value for key, value in body.items() if key not in ("system", "stream")}
        plain_bodies.append(others | {"messages": messages})
    return sorted(
        plain_bodies, key=lambda body: json.dumps([body["model"], body["messages"]], sort_keys=True)
    )


EXAMPLES = {
    "values": Example(
        r"""
        prompts: ['  <{{ v }}> {"a": { {{v2}} } {v} {topic} {# no #}{% raw %}{{v}}{% endraw %}{{unset}} ']
        defaultTest: {vars: {v2: two}}
        tests:
          - vars: {v: 1.10}
          - vars: {v: 007}
          - vars: {v: no}
          - vars: {v: True}
          - vars: {v: 1e-7}
          - vars: {v: null}
          - vars: {v: [1, 2]}
          - vars: {v: "a\n\n"}
          - vars: {v: '<b> & "{v2}" \n'}
          - vars: {v: '{{v2}} and {{ other }}'}
          - vars: {v: file://padded.txt}
          - vars: {v: file://data.yaml}
        """,
        [
            asks(f'  <{text}> {{"a": {{ two }} {{v}} {{topic}} {{{{v}}}} ')
            for text in (
                *("1.1", "7", "no", "true", "1e-7", "", "1,2", "a\n", '<b> & "{v2}" \\n'),
                *("two and {{ other }}", "text", '{"a":[1,"é"]}'),
            )
        ],
        {"padded.txt": b"\n text \n\n", "data.yaml": "a: [1, é]"},
    ),
    "blocks": Example(
        """
        prompts:
          - |
            {{ user.name | upper }} {{ user.pets[0] }} {{ user | dump }} {{ user.pets | join(", ") }}
            {{ nick | default('none') }}
            {%- for pet in user.pets %}
            {{ loop.index }}. {{ pet }}{% if not loop.last %},{% endif %}
            {%- endfor %}
            {% if description == "long" %}Go on.{% elif topic -%}   On {{topic}}.{% else %}Stop.{% endif %}
        defaultTest:
          vars: {user: {name: Ada, pets: [cat, dog]}}
        tests:
          - vars: {description: long}
          - vars: {topic: pets, nick: A}
        """,
        [
            asks(f'ADA cat {{"name":"Ada","pets":["cat","dog"]}} cat, dog\n{nick}\n1. cat,\n2. dog\n{end}\n')
            for nick, end in (("none", "Go on."), ("A", "On pets."))
        ],
    ),
    "combinations": Example(
        """
        prompts: ['{{id}} {{label}}']
        defaultTest: {vars: {label: z}, options: {suffix: '!'}}
        x-shared: {vars: {id: referred}}
        tests:
          - vars: {id: [a, b], label: [c, d]}
          - {vars: {id: [e, f]}, options: {disableVarExpansion: true, prefix: '{{label}}: '}}
          - vars: {id: 'file://texts/*.txt'}
          - $ref: '#/x-shared'
          - file://more/*.yaml
          - file://rows.jsonl
          - file://rows.csv
        scenarios:
          - config: [{vars: {id: s}}, {vars: {id: t, label: u}}]
            tests: [{vars: {other: 1}}, {vars: {label: v}}]
        """,
        [
            asks(text)
            for text in (
                *("a c!", "a d!", "b c!", "b d!", "z: e,f z!", "one z!", "two z!", "referred z!", "yaml z!", "own z!"),
                *("lines z!", " 007  z!", "> x,\ny z?", "s z!", "s v!", "t u!", "t v!"),
            )
        ],
        {
            "texts/1.txt": "one",
            "texts/2.txt": "two",
            "more/a.yaml": "- vars: {id: yaml}\n- vars: vars/own.yaml",
            "more/vars/own.yaml": "id: own",
            "rows.jsonl": '{"vars": {"id": "lines"}}\n',
            "rows.csv": '\ufeffid,__prefix,__suffix,__metadata:kind\n 007 ,,,a\n"x,\ny",> ,?,\n',
        },
    ),
    "prompt files": Example(
        """
        prompts: [file://two.txt, whole.md, {id: file://chat.json, label: Chat}, file://chat.yaml, file://dumped.json]
        tests: [{vars: {q: "say \\"hi\\"\\nnow", tone: dry}}]
        """,
        [
            asks('First say "hi"\nnow'),
            asks("Second"),
            asks("a\n---\ndry\n"),
            asks("Be dry?", "Yes.", 'say "hi"\nnow', system="You are dry."),
            asks('say "hi"\nnow', system="From a file, dry.\n"),
            asks('say "hi"\nnow'),
        ],
        {
            "two.txt": "First {{q}}\n\n --- \nSecond\n",
            "whole.md": "a\n---\n{{tone}}\n",
            "chat.json": json.dumps(asks("Be {{tone}}?", "Yes.", "{{q}}", system="You are {{tone}}.")["messages"]),
            "chat.yaml": "- {role: system, content: 'file://system.txt'}\n- {role: user, content: '{{q}}'}",
            "system.txt": "From a file, {{tone}}.\n",
            "dumped.json": '[{"role": "user", "content": {{ q | dump }} }]',
        },
    ),
    "providers": Example(
        """
        prompts: [Hello]
        providers:
          - {id: openai:chat:warm, config: {temperature: 0.7, max_tokens: 9, stop: ['1'], seed: 3}}
          - {id: openai:o4-mini, config: {temperature: 0.7, max_completion_tokens: 9, reasoning_effort: low}}
          - openai:chat:bare: {config: {omitDefaults: true, response_format: {type: json_object}}}
          - file://claude.yaml
        """,
        [
            asks("Hello", model="warm", temperature=0.7, max_tokens=9, stop=["1"], seed=3),
            asks("Hello", model="o4-mini", max_completion_tokens=9, reasoning_effort="low"),
            asks("Hello", model="bare", response_format={"type": "json_object"}),
            asks("Hello", model="claude-haiku-4-5", temperature=0, max_tokens=1024),
        ],
        {"claude.yaml": "id: anthropic:messages:claude-haiku-4-5"},
    ),
}  # fmt: skip
