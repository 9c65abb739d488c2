import { InProcessQueue } from "../../../src/adapters/queue/in-process-queue.ts";
import { jobQueueContract } from "../../../src/testing/contracts/job-queue.ts";

jobQueueContract((concurrency) => new InProcessQueue(concurrency));
