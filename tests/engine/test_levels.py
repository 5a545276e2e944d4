import random

import pytest

from koordweb.engine.state.levels import Levels
from koordweb.engine.state.nodesets import node_set


@pytest.mark.parametrize(("size", "spread"), [(0, 5), (3, 5), (400, 3), (400, 10**12)])
def test_levels_that_follow_changes_answer_as_a_plain_scan(size, spread):
    chance = random.Random(size + spread)

    def amount():
        return chance.choice((None, -spread, -spread, chance.randint(-spread, spread)))

    amounts = {at: chance.randint(-spread, spread) for at in range(size)}
    levels = Levels(amounts)
    for _ in range(60):
        changes = {chance.randrange(size + 5): amount() for _ in range(chance.choice((1, 1, 30, 60)))}
        earlier, below_zero = levels, levels.below(0)
        levels, amounts = levels.updated(changes), amounts | changes
        known = {at: own for at, own in amounts.items() if own is not None}
        some = chance.sample(range(size + 5), chance.randint(0, 5))
        among = {at: known[at] for at in some if at in known}

        for limit in (chance.randint(-spread - 1, spread + 1), *among.values()):
            assert levels.below(limit) == node_set(at for at, own in known.items() if own < limit)
        assert dict(levels.amounts(node_set(some))) == among
        assert levels.roomiest(node_set(some)) == node_set(at for at in among if among[at] == max(among.values()))
        assert earlier.below(0) == below_zero
