"""Marks the wheel as one for its binary's platform, and for any Python."""

import os
from typing import Any

from hatchling.builders.config import BuilderConfig
from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class PlatformHook(BuildHookInterface[BuilderConfig]):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        platform = os.environ.get("PSIGW_WHEEL_PLATFORM")
        if not platform:
            raise SystemExit("This folder has no binary. Run packages/build, and install the wheel from dist/.")
        build_data.update(tag=f"py3-none-{platform}", pure_python=False)
