"""Between text and tokens."""

import json
import re
from collections.abc import Mapping, Sequence
from datetime import datetime

import jinja2
from jinja2.sandbox import ImmutableSandboxedEnvironment
from tokenizers import Tokenizer

from ropewalk.base.errors import InputError

# transformers' own tag, which marks the assistant's words for training and changes no text.
_GENERATION_TAG = re.compile(r"(\{%[-+]?\s*(?:end)?)generation(\s*[-+]?%\})")


class Text:
    """A tokenizer in the `tokenizers` package's format. `special_tokens`, such as `bos_token`, are for the template."""

    def __init__(self, tokenizer_json: str, chat_template: str | None, special_tokens: Mapping[str, str]) -> None:
        self.tokenizer_json, self.chat_template, self.special_tokens = tokenizer_json, chat_template, special_tokens
        try:
            self.tokenizer = Tokenizer.from_str(tokenizer_json)
        except Exception as error:  # The package raises nothing narrower.
            raise InputError(f"its tokenizer cannot be read ({error}); give the model's whole files") from None
        self.tokenizer.no_truncation()
        self.tokenizer.no_padding()

    def encode(self, text: str, *, chat: bool = False) -> list[int]:
        """With `chat`, as a user's message in the model's template, which brings its own special tokens."""
        try:
            text.encode()
        except UnicodeError:
            raise InputError("the prompt is not UTF-8 text; give it in that encoding") from None
        return self.tokenizer.encode(self._in_template(text) if chat else text, add_special_tokens=not chat).ids

    def decode(self, ids: Sequence[int]) -> str:
        """Without special tokens."""
        return self.tokenizer.decode(ids)

    def added(self, before: Sequence[int], new: Sequence[int]) -> str:
        """What `new` adds to the text of `before`, which stays as it is even if a stray byte follows it."""
        shown, both = self.decode(before), self.decode([*before, *new])
        return both[len(shown) :] if both.startswith(shown) else self.decode(new)

    def _in_template(self, message: str) -> str:
        """A template is code from the model's maker, so it runs in a sandbox, set up as in transformers."""
        if not self.chat_template:
            raise InputError("this model has no chat template; leave out --chat")

        def raise_exception(cause: str) -> None:
            raise jinja2.TemplateError(cause)

        sandbox = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        sandbox.filters["tojson"] = lambda value, **options: json.dumps(value, **{"ensure_ascii": False} | options)
        sandbox.globals |= {"raise_exception": raise_exception, "strftime_now": datetime.now().strftime}
        try:
            template = sandbox.from_string(_GENERATION_TAG.sub(r"\1with\2", self.chat_template))
            turn = {"messages": [{"role": "user", "content": message}], "add_generation_prompt": True}
            return template.render(self.special_tokens, **turn, tools=None, documents=None)
        except (jinja2.TemplateError, TypeError, ValueError, ArithmeticError) as error:
            raise InputError(f"the model's chat template fails ({error}); leave out --chat") from None
