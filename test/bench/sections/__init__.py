"""Each module defines one or more Sections, which __main__.py lists."""
