from hypothesis import given
from hypothesis import strategies as st
from quorumbus.bus.kafka_assignor import Holding, spread


def rebalance(partitions, holdings):
    return spread({("inbox", number): list(holdings) for number in range(partitions)}, holdings)


@given(st.integers(1, 24), st.lists(st.sets(st.sampled_from("abcdef"), min_size=1), min_size=1, max_size=6))
def test_shares_are_even_and_no_member_both_gives_and_takes(partitions, memberships):
    before = {}
    for number, members in enumerate(memberships):
        shares = rebalance(partitions, {m: Holding(number, before.get(m, [])) for m in sorted(members)})
        assert sorted(n for share in shares.values() for _, n in share) == list(range(partitions))
        assert max(map(len, shares.values())) - min(map(len, shares.values())) <= 1
        for member in members & before.keys():
            old, new = set(before[member]), set(shares[member])
            assert old <= new or new <= old
        before = shares


def test_a_member_that_slept_does_not_displace_a_later_owner():
    first, second = ("inbox", 0), ("inbox", 1)
    holdings = {"a": Holding(1, [first]), "b": Holding(2, [first]), "c": Holding(2, [second])}
    assert rebalance(2, holdings) == {"a": [], "b": [first], "c": [second]}
