"""Where stored pickles look for `Blend` and its members. Keep these two names."""

from ..blending.blend import Blend
from ..blending.blend import KeptMember as Member

__all__ = ["Blend", "Member"]
