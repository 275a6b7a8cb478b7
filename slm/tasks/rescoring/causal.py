"""A Hugging Face causal model as a feature. It is slow, so it settles only what is in doubt."""

import logging
from collections.abc import Sequence
from itertools import compress

import numpy as np

from slm._core.arrays import Doubles
from slm.io.errors import SettingError
from slm.io.resources import check_installed
from slm.tasks.wer.subwords import joined

PREFIX = "hf:"
DEFAULT_DOUBT = 2.0  # nats below the best, times the decoder's LM scale
_MOST_TOKENS_AT_ONCE = 1024  # each has a row of logits


class CausalScorer:
    def __init__(self, name: str, threads: int) -> None:
        """`name` is `hf:`, and then a model's name on the Hub or its folder."""
        for module in ("torch", "transformers"):
            check_installed(module, f"--with {name}")
        import torch
        import transformers

        self.name, source = name, name.removeprefix(PREFIX)
        torch.set_num_threads(threads)
        transformers.logging.set_verbosity(logging.ERROR)
        transformers.logging.disable_progress_bar()
        try:
            self._tokeniser, self._model = (
                loader.from_pretrained(source, trust_remote_code=False)
                for loader in (transformers.AutoTokenizer, transformers.AutoModelForCausalLM)
            )
        except (OSError, ValueError) as error:
            raise SettingError(
                f"{name} cannot be loaded ({str(error).splitlines()[0].rstrip('.')})",
                "Give the name or the folder of a causal model that needs no code of its own",
            ) from None
        starts = self._tokeniser.bos_token_id, self._tokeniser.eos_token_id, 0
        self._start = next(each for each in starts if each is not None)
        positions = getattr(self._model.config, "max_position_embeddings", _MOST_TOKENS_AT_ONCE)
        self._window = min(positions, _MOST_TOKENS_AT_ONCE) - 1

    def settle(
        self, texts: Sequence[str], in_doubt: Sequence[bool], known: dict[str, float]
    ) -> Doubles:
        """Each text's log probability. One that is not in doubt gets the least of those that are.

        If there is no doubt, all get 0. `known` has earlier scores, and takes the new ones.
        """
        doubted = list(dict.fromkeys(compress(texts, in_doubt)))
        if len(doubted) < 2:
            return np.zeros(len(texts))
        new = [text for text in doubted if text not in known]
        known.update(zip(new, self.logprobs(new), strict=True))
        scores = {text: known[text] for text in doubted}
        least = min(scores.values())
        return np.array([scores.get(text, least) for text in texts])

    def logprobs(self, texts: Sequence[str]) -> list[float]:
        """A text that is too long for the model is scored in parts."""
        parts = []
        for number, text in enumerate(texts):
            ids = self._tokeniser.encode(as_written(text), add_special_tokens=False)
            cuts = range(0, len(ids), self._window)
            parts += [(number, [self._start, *ids[at : at + self._window]]) for at in cuts]
        totals = [0.0] * len(texts)
        size = max(1, _MOST_TOKENS_AT_ONCE // max((len(ids) for _, ids in parts), default=1))
        for at in range(0, len(parts), size):
            numbers, rows = zip(*parts[at : at + size], strict=True)
            for number, logprob in zip(numbers, self._batch(rows), strict=True):
                totals[number] += logprob
        return totals

    def _batch(self, rows: Sequence[list[int]]) -> list[float]:
        """Padding on the right needs no mask, since no token sees a later one."""
        import torch

        ids = torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, rows)), batch_first=True)
        with torch.inference_mode():
            logits = self._model(ids[:, :-1], use_cache=False).logits.float()
            logprobs = logits.gather(2, ids[:, 1:, None])[..., 0] - logits.logsumexp(2)
        return [float(own[: len(row) - 1].sum()) for own, row in zip(logprobs, rows, strict=True)]


def as_written(text: str) -> str:
    """Such a model has seldom read a recogniser's capitals, or a sentence with no end."""
    text = " ".join(joined(text).split())
    if text.isupper() or text.islower():
        text = text.capitalize().replace(" i ", " I ").replace(" i'", " I'")
    return text + "." * (not text or text[-1].isalnum())
