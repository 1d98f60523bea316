"""A key that the admin API gains must reach each client's types."""

import json
import re
from pathlib import Path

import pytest

PACKAGES = Path(__file__).parents[1]
SCHEMAS = json.loads((PACKAGES.parent / "schemas/admin.openapi.json").read_text("utf-8"))["components"]["schemas"]
INPUTS = ["Stub", "When", "Fault", "Expectation"]
ONLY_IN_THE_CONFIG = {"body_file"}
KEYS = {key for name in INPUTS for key in SCHEMAS[name]["properties"]} - ONLY_IN_THE_CONFIG


@pytest.mark.parametrize(
    ("files", "declaration"),
    [
        ("python/psigw/_*.py", r"\n    (\w+?)_?: "),
        ("node/index.d.ts", r"\n  (\w+)\??: "),
        ("java/src/main/java/psigw/*.java", r'with(?:Entry)?\("(\w+)"'),
    ],
)
def test_a_client_declares_every_key(files: str, declaration: str) -> None:
    source = "".join(file.read_text("utf-8") for file in PACKAGES.glob(files))
    declared = {re.sub("([A-Z])", r"_\1", key).lower() for key in re.findall(declaration, source)}

    assert KEYS - declared == set()
