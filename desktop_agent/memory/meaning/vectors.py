"""Making the vectors of passages, and finding those nearest to a question. For a child process."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache, lru_cache, partial
from pathlib import Path

# Passages side by side are faster than a matrix shared among threads, which spin as they wait.
os.environ["OPENBLAS_NUM_THREADS"] = os.environ["VECLIB_MAXIMUM_THREADS"] = "1"

import numpy as np

from desktop_agent.core.errors import Problem
from desktop_agent.memory.index import Index
from desktop_agent.memory.meaning.encoder import Encoder
from desktop_agent.memory.passages import pieces
from desktop_agent.memory.records import Near

_THREADS = min(max((os.cpu_count() or 1) // 2, 1), 8)
_SECONDS = 0.5  # of one call, for which a question may have to wait
_QUESTION = 1200  # characters
_PIECE_BYTES = 400  # about a clause: one vector for a whole passage would blur its several topics

_waiting: dict[tuple[int, ...], list[tuple[int, int]]] = {}  # passages with no vector, last first


def embed_more(index: Index, folder: Path, ids: tuple[int, ...]) -> tuple[int, int]:
    """Make some of these documents' missing vectors. Returns how many are made, and of how many."""
    wanted = _wanted(index, ids)
    if not (waiting := _waiting.get(ids)):
        made = index.vector_places(ids)
        _waiting.clear()
        waiting = _waiting[ids] = [place for place in reversed(wanted) if place not in made]
    deadline = time.monotonic() + _SECONDS
    with ThreadPoolExecutor(_THREADS) as pool:
        while waiting and time.monotonic() < deadline:
            texts = index.titled_texts(waiting[-_THREADS:])
            vectors = pool.map(partial(_vectors, _encoder(folder)), texts.values())
            index.store_vectors(dict(zip(texts, vectors, strict=True)))
            del waiting[-_THREADS:]
    if not waiting:
        _wanted.cache_clear()
    return len(wanted) - len(waiting), len(wanted)


def nearest(index: Index, folder: Path, ids: tuple[int, ...], question: str, limit: int) -> Near:
    """The passages of these documents whose meaning is nearest to the question's."""
    if not (stored := index.vectors(ids)):
        return ()
    if len(question) > _QUESTION:  # what is asked about a long paste stands before or after it
        question = f"{question[: _QUESTION // 2]} {question[-_QUESTION // 2 :]}"
    asked = _encoder(folder).embed(question)
    packed = np.frombuffer(b"".join(stored.values()), np.int8)
    matrix = packed.astype(np.float32).reshape(-1, len(asked))
    matrix /= np.sqrt(np.einsum("ij,ij->i", matrix, matrix))[:, None]
    # Bland texts are near to every question, so what all have in common counts for less.
    scores = matrix @ (asked - matrix.mean(axis=0) / 2)
    counts = [len(vectors) // len(asked) for vectors in stored.values()]
    best = np.maximum.reduceat(scores, np.cumsum(counts) - counts)
    places = list(stored)
    return tuple(places[at] for at in np.argsort(-best, kind="stable")[:limit])


_wanted = lru_cache(1)(Index.places_to_embed)


def _vectors(encoder: Encoder, passage: tuple[str, str]) -> bytes:
    heading, text = passage
    parts = [part for part in pieces(text, _PIECE_BYTES, 0.25) if part.strip()] or [""]
    return b"".join(_vector(encoder, f"{heading}\n{part}") for part in parts)


@lru_cache(20_000)  # most of a file's text outlasts an edit of it
def _vector(encoder: Encoder, text: str) -> bytes:
    vector = encoder.embed(text)
    return bytes(np.round(vector * 127 / abs(vector).max()).astype(np.int8))


@cache
def _encoder(folder: Path) -> Encoder:
    try:
        return Encoder(folder)
    except (ImportError, MemoryError):
        raise
    except Exception:  # a damaged file fails in every way there is
        sentence = f"The search model is damaged: delete {folder} to download it again."
        raise Problem(sentence) from None
