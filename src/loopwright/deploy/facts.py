"""A fingerprint: a hash for each thing that a variant relies on, under a key that describes that thing."""

from __future__ import annotations

import json
from hashlib import sha256
from typing import Mapping, Sequence

NAME = "name "


def hashed(facts: Mapping[str, Sequence[str]]) -> dict[str, str]:
    return {key: sha256(json.dumps(words).encode()).hexdigest()[:16] for key, words in facts.items() if words}


def changes(old: Mapping[str, str], new: Mapping[str, str]) -> list[str]:
    """Say what differs. Changes come first, since they are often why other names came or went."""

    def subject(key: str) -> str:
        return f"a definition of `{key[len(NAME) :]}`" if key.startswith(NAME) else key

    return [
        *(f"{subject(key)} changed" for key in old if key in new and old[key] != new[key]),
        *(f"{subject(key)} was added" for key in new if key not in old),
        *(f"{subject(key)} is gone" for key in old if key not in new),
    ]
