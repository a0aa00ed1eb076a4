"""The tokenizer that a GGUF file's keys describe."""

import logging
from collections.abc import Mapping
from typing import Any

from gguf import TokenType
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors

from ropewalk.importers.language.text import Text

_log = logging.getLogger(__name__)

_SPACE = "\u2581"
_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|DIGITS| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
# A file names the way in which text is cut into words. None is GPT-2's.
_CUTS: dict[str, str | None] = {
    **dict.fromkeys(("default", "gpt-2", "smollm", "starcoder")),
    **dict.fromkeys(("llama-bpe", "llama3", "llama-v3"), _WORDS.replace("DIGITS", r"\p{N}{1,3}")),
    **dict.fromkeys(("qwen2", "deepseek-r1-qwen"), _WORDS.replace("DIGITS", r"\p{N}")),
}


def end_ids(keys: Mapping[str, Any]) -> list[int]:
    found = (keys.get(f"tokenizer.ggml.{kind}_token_id") for kind in ("eos", "eot", "eom"))
    return sorted({x for x in found if type(x) is int})


def read_text(keys: Mapping[str, Any]) -> Text | None:
    """None, with a notice, if the file's tokenizer is of no kind that we know."""
    own = {key.removeprefix("tokenizer.ggml."): value for key, value in keys.items()}
    try:
        tokens = own["tokens"]
        tokenizer = {"gpt2": _on_bytes, "llama": _sentencepiece}[own["model"]](
            own, {x: n for n, x in enumerate(tokens)}
        )
        added = zip(tokens, own.get("token_type", ()), strict=False)
        whole = (TokenType.CONTROL, TokenType.USER_DEFINED, TokenType.UNKNOWN)
        tokenizer.add_tokens(
            [AddedToken(x, special=kind != whole[1], normalized=False) for x, kind in added if kind in whole]
        )
        special = {f"{x}_token": tokens[own[f"{x}_token_id"]] for x in ("bos", "eos") if f"{x}_token_id" in own}
        if "bos_token" in special and own.get(
            "add_bos_token", own["model"] == "llama" or "llama" in own.get("pre", "")
        ):
            first = {"id": "first", "ids": [own["bos_token_id"]], "tokens": [special["bos_token"]]}
            tokenizer.post_processor = processors.TemplateProcessing(single="first $A", special_tokens=[first])
    except Exception as error:  # The tokenizers package raises nothing narrower.
        _log.warning(
            "the file has no tokenizer that Ropewalk knows (at %s), so its prompts must be given as --ids", error
        )
        return None
    return Text(tokenizer.to_str(), keys.get("tokenizer.chat_template"), special)


def _on_bytes(keys: Mapping[str, Any], vocabulary: dict[str, int]) -> Tokenizer:
    name = keys.get("pre", "default")
    merges, cut = [tuple(pair.split(" ")) for pair in keys.get("merges", ())], _CUTS[name]
    tokenizer = Tokenizer(models.BPE(vocabulary, merges, ignore_merges=name.startswith("llama")))
    steps: list[pre_tokenizers.PreTokenizer] = [pre_tokenizers.Split(Regex(cut), "isolated")] if cut else []
    steps += [pre_tokenizers.Digits(individual_digits=True)] if name in ("smollm", "starcoder") else []
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [*steps, pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=not cut)]
    )
    tokenizer.normalizer = normalizers.NFC() if "qwen" in name else None
    tokenizer.decoder = decoders.ByteLevel()
    return tokenizer


def _sentencepiece(keys: Mapping[str, Any], vocabulary: dict[str, int]) -> Tokenizer:
    """It joins the neighbours that make the piece of the highest score, so that gives the order of the merges."""
    pieces = sorted(vocabulary, key=lambda piece: -keys["scores"][vocabulary[piece]])
    halves = ((piece[:n], piece[n:]) for piece in pieces for n in range(1, len(piece)))
    merges = [(left, right) for left, right in halves if left in vocabulary and right in vocabulary]
    unknown = keys["tokens"][keys.get("unknown_token_id", 0)]
    tokenizer = Tokenizer(models.BPE(vocabulary, merges, unk_token=unknown, fuse_unk=True, byte_fallback=True))
    leading = int(keys.get("add_space_prefix", True))
    tokenizer.normalizer = normalizers.Sequence(
        [normalizers.Prepend(_SPACE)] * leading + [normalizers.Replace(" ", _SPACE)]
    )
    steps = [decoders.Replace(_SPACE, " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", leading)]
    tokenizer.decoder = decoders.Sequence(steps)
    return tokenizer
