"""Repeating a method's pass, since hiding one rule can make another strong again."""

from collections.abc import Callable, Sequence

MAX_PASSES = 100


def repeat_until_hidden[SensitiveRule](
    run_pass: Callable[[Sequence[SensitiveRule]], bool],
    find_exposed: Callable[[], Sequence[SensitiveRule]],
    max_passes: int = MAX_PASSES,
) -> int:
    """Call `run_pass` on the exposed rules until there are none, and return the number of passes.

    `run_pass` returns whether it edited anything, and a pass without edits is the last. The caller
    must still verify the result.
    """
    pass_count = 0
    while pass_count < max_passes and (exposed_rules := find_exposed()):
        pass_count += 1
        if not run_pass(exposed_rules):
            break
    return pass_count
