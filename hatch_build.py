"""Adds numba to the dependencies where it has a wheel, so that installing never needs a compiler.

An environment marker cannot say that: it knows nothing of musl, of glibc's version or of macOS's.
"""

from hatchling.metadata.plugin.interface import MetadataHookInterface
from packaging.tags import sys_tags

# One release, since a later one may drop a platform, and pip would then try to compile it.
NUMBA = "numba==0.68.*"
ABIS = {"cp311", "cp312", "cp313", "cp314", "cp314t", "cp315"}
# Each has the nearest marker, for a wheel of ours that is built on one platform and installed on another.
PLATFORMS = {
    "manylinux_2_28_x86_64": "sys_platform == 'linux' and platform_machine == 'x86_64'",
    "manylinux_2_28_aarch64": "sys_platform == 'linux' and platform_machine == 'aarch64'",
    "macosx_12_0_arm64": "sys_platform == 'darwin' and platform_machine == 'arm64'",
    "win_amd64": "sys_platform == 'win32' and platform_machine == 'AMD64'",
}


def has_wheel(tags):
    return any(tag.abi in ABIS and tag.platform in PLATFORMS for tag in tags)


class Dependencies(MetadataHookInterface):
    def update(self, metadata):
        dependencies = list(self.config["dependencies"])
        if has_wheel(sys_tags()):
            dependencies += [f"{NUMBA}; {marker}" for marker in PLATFORMS.values()]
        metadata["dependencies"] = dependencies
