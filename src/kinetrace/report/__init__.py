"""The pages to look at, which work offline."""
