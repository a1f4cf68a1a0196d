"""What a user does to a running deployment, from outside it."""

import json
import subprocess
from contextlib import closing

import httpx
from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition
from deployed import IMAGE_ENV

from rig import wait_until

LOGIN = ("admin", "a long enough password")


def publish(kafka, prefix, events):
    producer = Producer({"bootstrap.servers": kafka})
    for event in events:
        producer.produce(f"{prefix}.events", event, headers={"content-type": "application/cloudevents+json"})
    assert producer.flush(30) == 0


def first_case_to_end(kafka, prefix):
    """Its definition and last state."""
    topic = f"{prefix}.plan-items"
    with closing(Consumer({"bootstrap.servers": kafka, "group.id": f"{prefix}.visitor"})) as consumer:
        partitions = consumer.list_topics(topic, timeout=30).topics[topic].partitions
        consumer.assign([TopicPartition(topic, number, OFFSET_BEGINNING) for number in partitions])

        def ended():
            for record in consumer.consume(100, timeout=0.1):
                change = json.loads(record.value())["data"]
                if "item" not in change and change["to"] != "RUNNING":
                    return change["definition"], change["to"]

        return wait_until(ended, "a case to end")


def users_file():
    name, password = LOGIN
    return subprocess.run(
        ["quorumbus", "passwd", name],
        input=f"{password}\n{password}\n",
        env=IMAGE_ENV,
        capture_output=True,
        text=True,
        check=True,
        start_new_session=True,  # with no terminal to ask, it reads the password from its input
    ).stdout


def assert_wants_a_login(console):
    with httpx.Client(base_url=f"http://{console}", trust_env=False, follow_redirects=True) as browser:
        assert browser.get("/").status_code == 401
        assert browser.get("/", auth=(LOGIN[0], "wrong")).status_code == 401
        assert browser.get("/", auth=LOGIN).status_code == 200
