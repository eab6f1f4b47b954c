"""`pull` and `push`: exchange submissions, grades and feedback through an LMS's web API.

| Module | Job |
|---|---|
| `settings` | Reads `c.LmsSite` and the token |
| `transport` | Sends requests, with timeouts and retries. Only it handles the token |
| `interface` | Defines `LmsApi`, which `canvas` and `moodle` implement |
| `connection` | Finds the assignment on the site, and matches its students to the gradebook's |
| `pulling` | Downloads new attempts, and passes them to the stages of `importing` |
| `planning` | Decides what a push would change |
| `posting` | Posts a plan, and reads it back |
| `summary` | Formats the results |
"""
