"""The Jinja environment and the styles shared by the feedback page, the report and the desk."""
