"""The names of an app's own topics."""


class Topics:
    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self.events = self.named("events")
        self.commands = self.named("commands")
        self.votes = self.named("votes")
        self.results = self.named("results")
        self.inbox = self.named("inbox")
        self.plan_items = self.named("plan-items")
        self.human_tasks = self.named("human-tasks")
        self.dead_letters = self.named("dead-letters")
        self.command_kinds = {self.named(kind): kind for kind in ("commands", "votes", "results")}

    def named(self, suffix: str) -> str:
        return f"{self.prefix}.{suffix}"

    def is_own(self, topic: str) -> bool:
        """Whether it is one that must never carry business events."""
        fixed = (self.commands, self.votes, self.results, self.inbox, self.plan_items, self.human_tasks)
        return topic in (*fixed, self.dead_letters) or topic.startswith(self.tasks(""))

    def tasks(self, capability: str) -> str:
        return self.named(f"tasks.{capability}")
