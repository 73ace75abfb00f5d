"""What `apply` did, kept apart from the other documents so that it loads nothing heavy."""

from typing import Any

from loopwright.deploy import Applied


def apply_document(applied: Applied) -> dict[str, Any]:
    used = [
        {
            "name": variant.key.region,
            "recipe": variant.recipe,
            "tags": variant.key.tags,
            "figures": variant.figures,
            "unproved": variant.unproved,
            "build": variant.build or None,
        }
        for variant in applied.used
    ]
    return {"regions": used, "notes": applied.notes}
