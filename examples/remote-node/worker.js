// Serves the capabilities of ../remote-pool/payment.yaml, one task at a time in each partition.
import { CloudEvent, Kafka as binding } from "cloudevents";
import kafkajs from "kafkajs";
import snappy from "kafkajs-snappy";

const prefix = process.env.QUORUMBUS_PREFIX ?? "quorumbus";
const brokers = (process.env.QUORUMBUS_KAFKA ?? "localhost:9092").split(",");

// Each gives one of {output}, {reject}, {propose} and {error}.
const handlers = {
  async screening({ input: { payment } }) {
    if (payment.account === "ACC-666") return { reject: `${payment.account} is blocked` };
    return { output: { screened: payment.account } };
  },
  async transfer({ input: { payment }, approved, idempotencyKey }) {
    if (!approved) {
      return { propose: { type: "transfer", description: "Pay it out", parameters: { amount: payment.amount } } };
    }
    return { output: { paid: approved.parameters.amount, reference: idempotencyKey } };
  },
};

kafkajs.CompressionCodecs[kafkajs.CompressionTypes.Snappy] = snappy;
const kafka = new kafkajs.Kafka({ brokers, logLevel: kafkajs.logLevel.WARN });
const producer = kafka.producer({
  allowAutoTopicCreation: false,
  createPartitioner: kafkajs.Partitioners.DefaultPartitioner,
});

function read({ offset, value, headers }) {
  try {
    const contentType = String(headers["content-type"]);
    return binding.toEvent({ value: String(value), headers: { "content-type": contentType } });
  } catch (error) {
    console.error(`skipped offset ${offset}: ${error.message}`);
  }
}

async function answer(request, handler) {
  const { definition, key, token } = request.data;
  const outcome = await handler(request.data).catch((error) => ({ error: String(error) }));
  const result = new CloudEvent({
    type: "quorumbus.task.result",
    source: "/examples/remote-node",
    datacontenttype: "application/json",
    ...(request.traceparent && { traceparent: request.traceparent }),
    data: { definition, key, token, ...outcome },
  });
  const { headers, body } = binding.structured(result);
  await producer.send({ topic: `${prefix}.results`, acks: -1, messages: [{ key, headers, value: body }] });
}

async function serve([capability, handler]) {
  const topic = `${prefix}.tasks.${capability}`;
  const consumer = kafka.consumer({ groupId: topic, allowAutoTopicCreation: false, maxWaitTimeInMs: 500 });
  await consumer.connect();
  await consumer.subscribe({ topic, fromBeginning: true });
  await consumer.run({
    eachBatchAutoResolve: false,
    async eachBatch({ batch, resolveOffset, heartbeat, isRunning, isStale }) {
      const events = batch.messages.map(read);
      const cancellations = events.filter((event) => event?.type === "quorumbus.task.cancelled");
      const cancelled = new Set(cancellations.map((event) => event.data.token));
      for (const [index, event] of events.entries()) {
        if (!isRunning() || isStale()) return;
        const isWanted = event?.type === "quorumbus.task.requested" && !cancelled.has(event.data.token);
        if (isWanted && !(Date.parse(event.expirytime) <= Date.now())) await answer(event, handler);
        resolveOffset(batch.messages[index].offset); // only now that Kafka has the result
        await heartbeat();
      }
    },
  });
  return consumer;
}

await producer.connect();
const consumers = await Promise.all(Object.entries(handlers).map(serve));
console.log(`serving ${Object.keys(handlers).join(", ")}`);
for (const signal of ["SIGTERM", "SIGINT"]) {
  process.once(signal, async () => {
    await Promise.all(consumers.map((consumer) => consumer.disconnect()));
    await producer.disconnect();
  });
}
