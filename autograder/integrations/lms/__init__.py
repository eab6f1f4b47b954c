"""Import an LMS's download into `submitted/`, and export grades and feedback for upload.

To add an LMS, add one file to `systems/`; the docstring of that package has the steps.

`importing` and `exporting` are the entry points. They return the records in `results`, which
`summary` formats. `api` does the same through the web API of Canvas or Moodle.
"""
