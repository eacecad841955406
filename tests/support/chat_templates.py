"""Small chat templates, one for each form of tool call. Each shows its tools and writes earlier calls in its form."""


def template(call, before="", after=""):
    return (
        "{{ tools | tojson if tools }}{% for message in messages %}<|im_start|>{{ message.role }}\n"
        "{{ message.tool_call_id }}{{ message.content }}"
        f"{{% if message.tool_calls %}}{before}{{% for call in message.tool_calls %}}{call}{{% endfor %}}{after}"
        "{% endif %}<|im_end|>{% endfor %}<|im_start|>assistant\n"
    )


NAME, ARGUMENTS = "{{ call.function.name }}", "{{ call.function.arguments | tojson }}"

TOOL_FORMS = {
    "hermes": template(f'<tool_call>{{"name": "{NAME}", "arguments": {ARGUMENTS} }}</tool_call>'),
    "llama": template(f'{{"name": "{NAME}", "parameters": {ARGUMENTS} }}', after="<|start_header_id|>ipython"),
    "mistral-list": template("{{ call.function | tojson }}", "[TOOL_CALLS][", "]"),
    "mistral-named": template(f"[TOOL_CALLS]{NAME}[ARGS]{ARGUMENTS}"),
}

REASONING = template("") + "<think>\n"
