"""The pretrained sentence model that ``text_model`` names. It is loaded when it is first needed."""

from collections.abc import Sequence
from functools import cached_property
from importlib.util import find_spec
from typing import Any

import numpy as np

from ratecraft.pipeline.errors import UserError
from ratecraft.pipeline.terminal import say


class Sentences:
    """Called with texts, it gives a vector for each. ``name`` is a folder, or a name on the hub."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.vectors: dict[str, np.ndarray] = {}

    @classmethod
    def named(cls, name: str | None) -> "Sentences | None":
        return cls(name) if name else None

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        if new := [text for text in texts if text not in self.vectors]:
            model = self._model
            say(f"Reading {len(new):,} texts with {self.name}.")
            vectors = model.encode(new, normalize_embeddings=True, show_progress_bar=False)
            self.vectors.update(zip(new, vectors, strict=True))
        return np.array([self.vectors[text] for text in texts])

    @cached_property
    def _model(self) -> Any:
        if find_spec("sentence_transformers") is None:
            raise UserError(
                "text_model needs sentence-transformers. Install the text extra from the project's "
                'folder: pip install ".[text]", or with Make, add EXTRAS=text.'
            )
        from sentence_transformers import SentenceTransformer

        try:
            return SentenceTransformer(self.name, trust_remote_code=False)
        except (OSError, ValueError) as error:
            cause = str(error).strip().partition("\n")[0]
            raise UserError(
                f"text_model: {self.name!r} is neither a folder with a sentence model nor one that "
                f"the Hugging Face hub gave ({cause})"
            ) from None
