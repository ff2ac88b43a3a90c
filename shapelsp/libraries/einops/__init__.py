"""einops and einx, which name axes in a pattern string."""
