"""The pages that are served on this computer: the app, and the page of a live session. They need the `app` extra.

The entry points are `app.opened` and `live_page.showing`, which both use `server`. In the app, `routes` handles
requests, `store` holds the recordings, `steps` defines the work that each needs, and `jobs` runs that work. `people`
keeps the selected person when IDs change, `corrections` keeps the user's edits, and `state` describes everything for
the page.
"""

DEFAULT_UPLOAD_GB = 8.0
