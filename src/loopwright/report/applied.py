"""What `apply` did, kept apart from the other documents so that it loads nothing heavy."""

from typing import Any

from loopwright.deploy.trees import Tree


def apply_document(tree: Tree) -> dict[str, Any]:
    used = [
        {
            "file": str(path),
            "name": variant.key.region,
            "id": variant.key.id,
            "recipe": variant.recipe,
            "tags": variant.key.tags,
            "figures": variant.figures,
            "unproved": variant.unproved,
            "build": variant.build or None,
            "runners_up": [each.recipe for each in variant.runners_up],
        }
        for path, applied in tree.files.items()
        for variant in applied.used
    ]
    return {"regions": used, "notes": tree.notes}
