"""`autograder audit`: verify that an assignment's tests pass correct answers and fail incorrect
ones.
"""
