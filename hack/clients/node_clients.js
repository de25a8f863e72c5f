// Writes keys with BullMQ, Bull and express-session's store. See record.sh.
import Bull from "bull";
import { FlowProducer, Queue, Worker } from "bullmq";
import { RedisStore } from "connect-redis";
import { createClient } from "redis";

const connection = { host: "127.0.0.1", port: Number(process.env.REDIS_PORT) };

// Without a stack, a failure stores no paths.
Error.stackTraceLimit = 0;

async function work(job) {
  await job.log("started");
  if (job.data.ending === "fail") throw new Error("no such address");
  if (job.data.ending === "halt") process.exit(0);
  return "sent";
}

// The worker takes these in order, so the last stays waiting.
const endings = ["succeed", "fail", "halt", "succeed"];

async function writeBullMQ(prefix) {
  const options = { connection, prefix };
  const queue = new Queue("mail", options);
  for (const ending of endings) await queue.add("send", { ending });
  await queue.add("send", {}, { delay: 3600_000 });
  await queue.add("send", {}, { priority: 5 });
  if (prefix === "bull") {
    await queue.add("send", {}, { jobId: "welcome", deduplication: { id: "ann" } });
    await queue.upsertJobScheduler("digest", { pattern: "0 0 1 1 *" });
    const children = [{ name: "part", queueName: "mail", opts: { jobId: "part" } }];
    await new FlowProducer(options).add({ name: "whole", queueName: "mail", opts: { jobId: "whole" }, children });
  }
  new Worker("mail", work, options);
}

async function writeBull() {
  const queue = new Bull("mail", { redis: connection });
  for (const ending of endings) await queue.add({ ending });
  await queue.add({}, { delay: 3600_000 });
  queue.process(work);
}

async function writeExpress() {
  const client = await createClient({ socket: connection }).connect();
  await new RedisStore({ client }).set("Qm9vdGhzZXNzaW9uaWQwMTIzNDU2Nzg5", { cookie: {}, user: 1 });
  await client.close();
}

const writers = {
  bullmq: () => writeBullMQ("bull"),
  "bullmq-prefixed": () => writeBullMQ("{shop}"),
  bull: writeBull,
  express: writeExpress,
};
await writers[process.argv[2]]();
