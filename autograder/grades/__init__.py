"""Computed grades, manual grades, rubrics, groups and deadlines. Start at `student_grades`."""
