"""A vector for each token from a frozen Hugging Face encoder, cached on disk."""

import hashlib
import json
import threading
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from seqcrowd import progress
from seqcrowd.data.arrays import Array
from seqcrowd.data.documents import Documents
from seqcrowd.errors import InputError
from seqcrowd.storage.cache import ArrayCache

_DEPTH = 0.75  # The last layers are too much shaped by the encoder's own training task.
_MAX_WINDOW = 512
_PIECES_PER_BATCH = 4096
_TOKENS_PER_COMMIT = 10_000

# One model serves all threads, and uses every core by itself.
_lock = threading.Lock()


def encode(name: str, documents: Documents) -> Array:
    """Return the vectors of all tokens, in half precision. `name` is a hub name or a folder."""
    texts = [_title_case_if_upper(documents.tokens(i)) for i in range(len(documents))]
    keys = [_digest(tokens) for tokens in texts]
    with _lock:
        encoder = _load(name, _fingerprint(name))
        vectors = encoder.cache.get(keys)
        missing = {key: text for key, text in zip(keys, texts, strict=True) if key not in vectors}
        if missing:
            _encode_missing(encoder, missing, vectors)
    return np.concatenate([np.empty((0, encoder.width), np.float16), *map(vectors.get, keys)])


def _encode_missing(
    encoder: "_Encoder", missing: dict[str, list[str]], vectors: dict[str, Array]
) -> None:
    """Encode texts of like length together, and cache as we go, so that a stop loses little."""
    keys = sorted(missing, key=lambda key: len(missing[key]))
    lengths = np.array([len(missing[key]) for key in keys])
    cuts = np.flatnonzero(np.diff(np.cumsum(lengths) // _TOKENS_PER_COMMIT)) + 1
    with progress.task("Encoding", int(lengths.sum())) as advance:
        for rows in np.split(np.arange(len(keys)), cuts):
            batch = [keys[i] for i in rows]
            new = dict(zip(batch, encoder.run([missing[key] for key in batch]), strict=True))
            encoder.cache.put(new)
            vectors |= new
            advance(int(lengths[rows].sum()))


class _Encoder:
    def __init__(self, name: str, fingerprint: str) -> None:
        try:
            import torch
            import transformers
        except ImportError as error:
            raise InputError(
                "An encoder needs transformers and torch",
                "Install seqcrowd's encoder extra: in its folder, pip install '.[encoder]'",
            ) from error
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        try:
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(
                name, add_prefix_space=True
            )
            # Other weight files are pickles.
            model = transformers.AutoModel.from_pretrained(name, use_safetensors=True)
        except Exception as error:
            raise InputError(
                f"The encoder {name!r} cannot be loaded ({str(error).strip().splitlines()[0]})",
                "Give a hub name or a folder, with a fast tokenizer and safetensors weights",
            ) from error
        config = model.config
        if config.is_encoder_decoder:
            model = model.get_encoder()
        self._layer = max(1, round(_DEPTH * config.num_hidden_layers))
        _drop_layers_after(model, self._layer, config.num_hidden_layers)
        self._torch = torch
        self._device = torch.accelerator.current_accelerator(check_available=True) or "cpu"
        self._model = model.float().to(self._device).eval()
        positions = getattr(config, "max_position_embeddings", _MAX_WINDOW + 2) - 2
        self._window = min(_MAX_WINDOW, positions, self._tokenizer.model_max_length)
        self._tokenizer.pad_token = self._tokenizer.pad_token or self._tokenizer.eos_token
        self._tokenizer.padding_side = "right"
        self.width: int = config.hidden_size
        revision = getattr(config, "_commit_hash", None)
        self.cache = ArrayCache(f"encodings-{_digest([name, fingerprint, str(revision)])[:16]}")

    def run(self, texts: list[list[str]]) -> list[Array]:
        """Encode texts in overlapping windows; a token takes the one it lies deepest in."""
        vectors = [np.zeros((len(tokens), self.width), np.float16) for tokens in texts]
        depths = [np.full(len(tokens), -1) for tokens in texts]
        windows = self._tokenizer(
            [tokens or ["."] for tokens in texts],  # Some tokenizers make no piece of nothing.
            is_split_into_words=True,
            truncation=True,
            max_length=self._window,
            stride=self._window // 4,
            return_overflowing_tokens=True,
        )
        pieces = windows["input_ids"]
        if not any(pieces):
            return vectors
        size = max(1, _PIECES_PER_BATCH // max(map(len, pieces)))
        for start in range(0, len(pieces), size):
            for i, states in enumerate(self._states(pieces[start : start + size]), start):
                text = windows["overflow_to_sample_mapping"][i]
                words = np.array([-1 if word is None else word for word in windows.word_ids(i)])
                words, first = np.unique(words, return_index=True)
                is_token = (words >= 0) & (words < len(texts[text]))
                words, first = words[is_token], first[is_token]
                depth = np.minimum(first, len(pieces[i]) - first)
                deeper = depth > depths[text][words]
                vectors[text][words[deeper]] = states[first[deeper]]
                depths[text][words[deeper]] = depth[deeper]
        return vectors

    def _states(self, pieces: list[list[int]]) -> Any:
        batch = self._tokenizer.pad({"input_ids": pieces}, return_tensors="pt").to(self._device)
        with self._torch.inference_mode():
            states = self._model(**batch, output_hidden_states=True).hidden_states[self._layer]
        return states.clamp(-6e4, 6e4).cpu().numpy()


def _drop_layers_after(model: Any, layer: int, n_layers: int) -> None:
    """Remove the layers whose output is not read.

    One that passes its input on stays behind, since some models normalise their last state.
    """
    from torch import nn

    for module in model.modules():
        if isinstance(module, nn.ModuleList) and len(module) == n_layers:
            del module[layer + 1 :]
            return


_load = lru_cache(maxsize=1)(_Encoder)


def _fingerprint(name: str) -> str:
    """Tell the states of a local folder apart."""
    files = sorted(Path(name).resolve().iterdir()) if Path(name).is_dir() else []
    return str([(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files])


def _title_case_if_upper(tokens: list[str]) -> list[str]:
    """Title-case a text written all in capitals, which a cased encoder reads badly."""
    return [token.title() for token in tokens] if "".join(tokens).isupper() else tokens


def _digest(strings: Sequence[str]) -> str:
    return hashlib.sha256(json.dumps(strings).encode()).hexdigest()
