"""A model as an SVG picture.

There are no style sheets or ids, which would leak into a notebook's page or be stripped from it.
Ink is `currentColor` and tints are translucent, so the web page can show a picture in its own theme.
"""

from plentropy.show.svg.picture import tree_svg

__all__ = ["tree_svg"]
