"""The HTML pages. Each is one self-contained file that works offline, with any video beside it.

The entry points are `capture_page.write`, `score_page.write` and `index_page.write`. Each collects values for a Jinja
template in `templates/` and JSON data for a script in `scripts/`, and `render` combines them.
"""
