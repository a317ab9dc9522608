"""Chains of tasks that follow each other with `trigger.afterTask`."""

from collections.abc import Callable

from ontick.api.limits import MAX_CHAIN

_NAMES_SHOWN = 8


def chain_from(name: str, upstream_of: Callable[[str], str | None]) -> tuple[str, ...]:
    """`name`, the task that it follows, and so on. It stops at a repeat, or just past the limit."""
    chain = [name]
    while len(chain) <= MAX_CHAIN and (upstream := upstream_of(chain[-1])):
        chain.append(upstream)
        if upstream in chain[:-1]:
            break
    return tuple(chain)


def chain_fault(chain: tuple[str, ...]) -> str | None:
    """Why the first task of `chain` cannot work. One that only follows a cycle waits for it."""
    if chain[0] in chain[1:]:
        shown = chain if len(chain) <= _NAMES_SHOWN else (*chain[:3], "...", *chain[-3:])
        return f"is a cycle ({' after '.join(shown)}); give one of these another trigger"
    if len(chain) > MAX_CHAIN:
        return f"makes a chain of more than {MAX_CHAIN} tasks; merge some into one task"
    return None


def no_slots_fault(upstream: str) -> str:
    return (
        f'names the task "{upstream}", which has no trigger, and a requested run starts no '
        "follower; give that task a trigger"
    )
