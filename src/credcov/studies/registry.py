"""The built-in kinds, gathered from each family's kinds.toml without importing any of them."""

import tomllib
from pathlib import Path

from credcov.config.resolver import Kinds
from credcov.config.settings import SUPPLIED


def load_built_in_kinds() -> Kinds:
    families = {
        path.parent.name: tomllib.loads(path.read_text())
        for path in sorted(Path(__file__).parent.glob("*/kinds.toml"))
    }
    return {
        role: {
            kind: f"{__package__}.{family}.{reference}"
            for family, tables in families.items()
            for kind, reference in tables.get(role, {}).items()
        }
        for role in SUPPLIED
    }
