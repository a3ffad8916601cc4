"""The default method: a search for the edits that cause the fewest side effects.

It is a large-neighbourhood search with deterministic annealing on a smoothed count of side
effects, and an augmented Lagrangian for the constraints. Large data is solved on samples.
docs/search.md describes the method.

The control flow, from the outermost loop inwards:

    solver          drops hiding margins until the problem is feasible; `conflicts` explains failure
    multilevel      solves a sample (`sampling`), extends it to all rows (`extrapolation`), refines
    phases          the cycles that are run on one sample, and the incumbent
    annealing       one cycle: iterations on random `neighbourhoods` under a falling temperature
    descent         one iteration: batches of edits (or `moves`) on a `subproblem`

The model on which these work:

    formulation     turns the requirements and the `hiding_margins` into `constraints`
    pair_targets    the constraints of an unlinked release, on counts and their `predictions`
    strata          the rows between which an unlinked release may move an item
    objective       the rules whose status is tracked, less those of the `lower_bound`
    tracking        keeps the objective and its counts up to date for a complete release
    state           the sample that is being edited, with incrementally updated counts
    penalties       the smoothed side effects and the constraint penalty
    tuning          the parameters

Terms:

    constrained rule    a rule to hide or to keep; every constraint belongs to one
    violation           the number of transactions by which a constraint is not satisfied
    deficit             the largest violation among a constrained rule's constraints
    weight              the number of rows that one row of a sample represents
    work                an estimate of processor time that is the same on every machine
"""
