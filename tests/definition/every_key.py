"""every_key.yaml, said in Python. The parity test also type-checks this file."""

from datetime import timedelta
from decimal import Decimal
from functools import partial
from typing import Any

from quorumbus import definition as d

SECOND = timedelta(seconds=1)
STEPS = [
    d.Step(
        step="a",
        action="far",
        data={"v": "${var.v}"},
        when="true",
        for_each=d.StepForEach(in_=[1], as_="n", parallel=True),
        loop=d.Loop(count=2, until=".done"),
        on_error=[d.Step(fail="no")],
        timeout=SECOND,
        wait="go",
        retry=2,
        semaphore=d.Semaphore(name="s", permits=2),
        delay="1s",
        signal="done",
        publish=d.Publish(channel="c", data=1),
    ),
    d.Step(
        block=[d.Step(parallel=[d.Step(barrier=d.Barrier(await_=["a"], timeout=SECOND))])], mutex="m", loop=2
    ),
    d.Step(if_=".a", then=[], else_=[], semaphore="s"),
    d.Step(match=1, cases=[d.MatchCase(pattern=1, guard=".g", steps=[]), d.MatchCase(default=[])]),
    d.Step(try_=[], catch=[], finally_=[]),
    d.Step(
        select=[
            d.SelectBranch(subscribe="c", steps=[d.Step(delay=SECOND)]),
            d.SelectBranch(wait="go"),
            d.SelectBranch(after=SECOND),
        ]
    ),
    d.Step(
        quorum=d.StepQuorum(
            of=["a"], required=1, mandatory=["a"], agree_on=".x", on_threshold_reached="CANCEL", timeout="1s"
        )
    ),
]


def pay(task: object) -> None: ...


def on_the_hour(task: object) -> None: ...


def every_key(decorated: bool) -> d.CaseBuilder:
    case = d.CaseBuilder(
        "every-key",
        description="Every key",
        namespace="tests",
        version="1.0",
        dsl="0.1",
        title="Title",
        summary="Summary",
        types=["t"],
        labels=["l"],
        semantic_data={"limit": Decimal("0.12345678901234567890123")},
        correlate=".data.id",
        cancel_on="stop",
        planning_strategy="sequential",
        timeout=timedelta(days=2),
        retention=timedelta(days=1),
        output=".paid",
        vars={"v": "1"},
        quorum=d.VoteQuorum(instances=3, required=2, on_threshold_reached="CANCEL", allow_same_assignee=True),
        completion=d.Completion(
            description="paid or lost",
            success=d.GoalSet(all_of=[d.GoalSet(any_of=["paid"])]),
            failure=d.GoalSet(any_of=["lost"]),
        ),
    )
    retry = d.Retry(max=3, delay=2 * SECOND, backoff="exponential", max_delay="1m")
    settings: Any = partial(
        case.handler if decorated else case.capability,
        input_projection=".in",
        output_projection=".out",
        retry=retry,
        timeout="1m",
        concurrency=2,
    )
    paying: Any = partial(
        case.bind if decorated else case.binding,
        on=d.OnEvent(type="go", source="/s", subject="K", filter=".data", as_="order", correlate=".id"),
        when=".ok",
        requires=d.Requires(
            description="either will do",
            bindings=["panel", "group"],
            at_least=1,
            mandatory=["panel"],
            agree_on=".answer",
            on_threshold_reached="CANCEL",
            timeout="1h",
        ),
        for_each=d.ForEach(in_=".legs", at_least="60%", agree_on=".price", on_threshold_reached="CANCEL"),
        participation="COMPANION",
        input_projection_override=".order",
        context_write={"paying": True},
        conflict_resolver_strategy="DEEP_MERGE",
        succeed_when=".paid",
        retry=2,
        timeout="5m",
    )
    daily = d.Schedule(cron="0 17 * * *", timezone="Europe/London")
    policy = d.OutcomePolicy(
        on_failure="FAULT", max_reroute_attempts=2, on_decline="FAULT", on_expired="FAULT"
    )
    if decorated:
        settings()(paying()(pay))
        case.bind(name="tick", on=daily, repeatable=True, outcome_policy=policy)(on_the_hour)
    else:
        settings(name="pay")
        paying(name="pay", capability="pay")
        case.binding(name="tick", capability="tick", on=daily, repeatable=True, outcome_policy=policy)
    retries = d.WorkerRetries(max_attempts=2, delay_ms=5, backoff_strategy="EXPONENTIAL", max_delay_ms=9)
    child = d.SubCase(
        description="itself",
        name="every-key",
        namespace="tests",
        version="1.0",
        input_mapping=".in",
        output_mapping=".out",
        max_recursion_depth=1,
        group_id="group",
        total_in_group=1,
        required_count=1,
        on_threshold_reached="CANCEL",
    )
    ask = d.HumanTask(
        title="Decide",
        candidate_users=["u1"],
        candidate_groups=".groups",
        exclude_users=["maker"],
        expires_in="1h",
        input_mapping=".in",
        output_mapping=".out",
        scope="desk",
        types=["review"],
        quorum=d.VoteQuorum(instances=2, required=1),
    )
    again = d.HumanTask(
        title_expression=".t", expires_in_expression=".e", scope_expression=".s", outcomes=["later"]
    )
    loose = d.SubCase(name="every-key", wait_for_completion=False)
    return (
        case.capability(name="far", remote=True)
        .worker(
            name="w",
            capabilities=["far"],
            execution_policy=d.ExecutionPolicy(timeout_ms=500, retries=retries),
        )
        .milestone(name="seen", condition=".order")
        .goal(name="paid", kind="success", condition=".paid")
        .goal(name="lost", condition=".lost")
        .action_gate(action_type="payment", auto_approve={"amount": {"max": 5}})
        .compound(
            name="panel",
            scoped_bindings={"child": "PARTICIPANT", "tick": "COMPANION"},
            completion_semantics="mofn",
            mofn_required=1,
            on_threshold_reached="CANCEL",
            entry_condition=".open",
            exit_condition=".shut",
            planning_strategy="choreography",
        )
        .binding(name="child", on=d.OnScope(), sub_case=child)
        .binding(name="loose", on=d.Schedule(at=".due"), sub_case=loose)
        .binding(name="ask", on=d.OnChange(filter=".ask"), human_task=ask)
        .binding(name="ask-again", on=d.Trigger(schedule=d.Schedule(every="1h")), human_task=again)
        .binding(name="script", on="go", steps=STEPS)
    )
