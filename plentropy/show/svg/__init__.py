"""A model as an SVG picture.

There are no style sheets or ids, which would leak into a notebook's page or be stripped from it.
Ink is `currentColor` and tints are translucent, so that a picture takes the web page's theme.
"""

from plentropy.show.svg.picture import tree_svg

__all__ = ["tree_svg"]
