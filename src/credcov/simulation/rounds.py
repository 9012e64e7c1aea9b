"""Planning a study in rounds, each of which may depend on the rows of those before it."""

from collections.abc import Generator

from credcov.simulation.store import BlockStore
from credcov.simulation.study import Cell, Study
lazy from credcov.simulation.search.cells import plan_search_rounds
lazy from credcov.simulation.stopping_rounds import plan_stopping_rounds


def plan_rounds(study: Study, store: BlockStore) -> Generator[list[Cell], None, Study]:
    """Yield the cells of each round, and return the study as it finally ran.

    When the generator resumes, `store` holds every replicate of the cells that it last yielded.
    It is deterministic, so a new process can replay it from the cache.
    """
    if study.search:
        return (yield from plan_search_rounds(study, study.search, store))
    if study.stopping_rule:
        return (yield from plan_stopping_rounds(study, study.stopping_rule, store))
    yield list(study.cells)
    return study


def has_several_rounds(study: Study) -> bool:
    return bool(study.search or study.stopping_rule)
