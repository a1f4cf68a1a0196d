"""Sub-cases. A parent and its child may be on different pods, so they talk only through the inbox."""

from __future__ import annotations

from hashlib import blake2b

from quorumbus import limits, values
from quorumbus.definition.binding_model import SubCase
from quorumbus.definition.expressions import ExpressionError
from quorumbus.engine import calls, lifecycle, targets
from quorumbus.engine.nodes import Node
from quorumbus.engine.records import Header, Item
from quorumbus.engine.states import (
    CANCELLED,
    COMPLETED,
    FAULTED,
    RUNNING,
    SCOPE_ENDED,
    Outcome,
    cancellation,
    fault,
)
from quorumbus.engine.turn import Turn
from quorumbus.events.inputs import Cancel, ChildEnded, Parent, Start


def key_of(header: Header, item: Item) -> str:
    return f"{header.definition}/{header.key}/{item.name}" + (f"/{item.run}" if item.run > 1 else "")


def begin(turn: Turn, node: Node, item: Item, spec: SubCase) -> None:
    header = turn.header
    ancestors = [*(header.parent.ancestors if header.parent else ()), header.definition]
    if ancestors.count(spec.name) > spec.max_recursion_depth:
        raise ExpressionError(f"{spec.name} would recurse past maxRecursionDepth {spec.max_recursion_depth}")
    key = key_of(header, item)
    if len(key) > limits.CHILD_KEY_CHARS:
        raise ExpressionError(f"the child's key would be longer than {limits.CHILD_KEY_CHARS:,} characters")
    data = targets.input_of(turn.case, node, item)
    if not isinstance(data, dict):
        raise ExpressionError(f"inputMapping must give an object, not {values.as_text(data)[:80]}")
    if item.index is not None:
        data = data | {"item": item.element}
    values.dump(data, "the child's input")
    parent = Parent(
        header.definition,
        header.key,
        item.name,
        item.run,
        ancestors,
        seed=blake2b(calls.identity_of(turn, item).encode(), digest_size=10).hexdigest(),
        waits=spec.wait_for_completion,
        deadline=item.deadline if spec.wait_for_completion else None,
        namespace=spec.namespace,
        version=spec.version,
    )
    address = turn.envelope(spec.name, key, turn.change_id(item))
    turn.effects.messages.append(Start(data=data, parent=parent, **address))
    if spec.wait_for_completion:
        item.child = key
        header.children += 1
    else:
        lifecycle.finish(turn, item, Outcome(COMPLETED))


def stop(turn: Turn, node: Node, item: Item) -> None:
    assert node.binding and node.binding.sub_case and item.child
    turn.header.children -= 1
    address = turn.envelope(node.binding.sub_case.name, item.child, f"{turn.change_id(item)}-cancel")
    turn.effects.messages.append(Cancel(by_parent=True, **address))


def receive(turn: Turn, ended: ChildEnded) -> None:
    item = turn.items.get(ended.item)
    if item is None or item.run != ended.run or item.state != RUNNING:
        _receive_late(turn, ended, item)
        return
    child, item.child = item.child, None
    turn.header.children -= 1
    lifecycle.finish(turn, item, _outcome(turn.node_of(item), child, ended))


def _outcome(node: Node, child: str | None, ended: ChildEnded) -> Outcome:
    if ended.state == CANCELLED:
        return cancellation(SCOPE_ENDED)
    if ended.state != COMPLETED:
        return fault(f"the child case {child} is {ended.state}: {ended.error}")
    try:
        mapping = node.output_projection
        return Outcome(COMPLETED, lifecycle.projected(mapping, ended.context) if mapping else ended.context)
    except (ExpressionError, values.BadValue) as error:
        return fault(error)


def tell_parent(turn: Turn, parent: Parent) -> None:
    header, context = turn.header, turn.case.context.view()
    state, error = header.state, header.error
    try:
        values.dump(context, "the child's context")
    except values.BadValue as too_large:
        state, error, context = FAULTED, str(too_large), {}
    address = turn.envelope(parent.definition, parent.key, f"{turn.id_prefix}{header.sequence}")
    turn.effects.messages.append(
        ChildEnded(item=parent.item, run=parent.run, state=state, context=context, error=error, **address)
    )


def refusal_for_parent(start: Start, parent: Parent, reason: str) -> ChildEnded:
    return ChildEnded(
        definition=parent.definition,
        key=parent.key,
        id=f"{start.id}-refused",
        time=start.time,
        traceparent=start.traceparent,
        item=parent.item,
        run=parent.run,
        state=FAULTED,
        error=reason,
    )


def _receive_late(turn: Turn, ended: ChildEnded, item: Item | None) -> None:
    """Only an item that was stopped still names its child, and only until the child has answered."""
    if item and item.run == ended.run and item.child:
        item.child = None
        turn.touch(item)
        if ended.state != CANCELLED:
            calls.publish_late(turn, item.name, item.run, ended.context, ended.error)
