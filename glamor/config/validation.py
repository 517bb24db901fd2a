from typing import Any

from pydantic import TypeAdapter


def validated(kind: Any, table: Any, prefix: str) -> Any:
    return TypeAdapter(kind).validate_python(table)
