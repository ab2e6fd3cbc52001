"""The page's Jinja templates, style sheet and script."""
