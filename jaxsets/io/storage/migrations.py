"""Bring the contents of a file that an earlier release wrote up to the present format."""

#: For each format, the fields that it added, with the values that keep earlier results.
ADDED_FIELDS: dict[int, dict[str, dict[str, object]]] = {
    2: {
        "model": {"needs_float64": False},
        "sparse model": {"needs_float64": False},
        "kernels.LogImage": {"extrapolate": False},
        "kernels.PositionSpectrum": {"extrapolate": False},
    },
}


def migrated(node: object, version: int) -> object:
    """The JSON of a file in this format, as the present release would write it."""
    if isinstance(node, list):
        return [migrated(item, version) for item in node]
    if not isinstance(node, dict):
        return node
    node = {key: migrated(value, version) for key, value in node.items()}
    kind = node.get("name") if node.get("type") == "object" else node.get("type")
    fields = node.get("fields")
    for later, added in ADDED_FIELDS.items():
        if later > version and isinstance(kind, str) and kind in added and isinstance(fields, dict):
            node["fields"] = fields = added[kind] | fields
    return node
