"""Pictures, videos and web pages of motion."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(
    __name__,
    submod_attrs={
        "media": ["write_picture", "write_video"],
        "page": ["show", "write_page"],
    },
)
