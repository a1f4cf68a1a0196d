from quorumbus import App, Task

app = App("trip.yaml", "ballot.yaml")


@app.capability("booking")
def book(task: Task) -> dict:
    return {"booked": task.input["trip"]["place"]}
