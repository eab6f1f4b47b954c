"""Due dates, extensions and late penalties.

To add a late rule:

- Subclass `LateRule` in `late_rules.py`. It is applied to each notebook of an assignment in turn.
- Add its setting to `Deadlines` in `settings.py`, and return the rule from `select_late_rule`,
  which also refuses two rules at once. `should_use_slip_days` must know the setting too.
- Add the setting to `DeadlineTerms` in `model/grades.py`, so that `grade` can print the policy.
  `lateness.py` fills that record, and `reporting/messages/formatting.py` formats it.

`lateness.compute_lateness` is the entry point. It runs these stages:

1. `settings`, `allowances`, `lms_timestamps` and `lms_excusals` load the inputs: `c.Deadlines`,
   `allowances.csv` and what the LMS reported.
2. `extensions` resolves the due date and each student's deadline.
3. `timing` finds the submissions that missed their deadline or the cut-off.
4. `late_rules` allocates slip days, and selects the rule that turns lateness into points.
5. `lateness` applies that rule to the current scores, and stores the penalties.
"""
