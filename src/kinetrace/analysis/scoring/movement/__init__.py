"""The movement rubric, which weighs what the reference does and forgives what the measurement cannot resolve.

The entry point is `rubric.grade_attempt`. `measurement` gives each bone's uncertainty, `repetition_alignment` aligns
an exercise, and `grading` gives the marks.
"""
