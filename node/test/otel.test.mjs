import assert from 'node:assert/strict';
import { beforeEach, test } from 'node:test';
import { SpanStatusCode, trace } from '@opentelemetry/api';
import {
  InMemorySpanExporter,
  NodeTracerProvider,
  SimpleSpanProcessor,
} from '@opentelemetry/sdk-trace-node';
import { instrument } from 'tslock/otel';
import { Store } from 'tslock/testing';
import { sleep } from './support.mjs';

const store = new Store();
// Before the SDK is registered, as in a program that starts it later.
const client = instrument(store.connect());
const exporter = new InMemorySpanExporter();
new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register();
beforeEach(() => exporter.reset());

test("a run is a span, with the task's own spans under it, and a skip is none", async () => {
  const job = client.locked(
    'migrate',
    async () => {
      await sleep(1);
      trace.getTracer('app').startSpan('query').end();
    },
    { once: 'v42' },
  );
  await job();
  await job();
  const [query, run, ...others] = exporter.getFinishedSpans();
  assert.deepEqual([query.name, run.name, others], ['query', 'migrate', []]);
  assert.equal(query.parentSpanContext.spanId, run.spanContext().spanId);
  assert.equal(run.status.code, SpanStatusCode.UNSET);
  assert.deepEqual(run.attributes, {
    'tslock.name': 'migrate',
    'tslock.occurrence': 'v42',
    'tslock.attempt': 1,
    'tslock.result': 'succeeded',
  });
});

test('a task that throws, or stops short, is marked as a failure', async () => {
  await assert.rejects(
    client.executeWithLock('job', () => JSON.parse('{')),
    SyntaxError,
  );
  const stopShort = (lock) => store.lose('job').then(() => lock.isHeld);
  await client.executeWithLock('job', stopShort, { once: 'v1' });
  const spans = exporter.getFinishedSpans();
  assert.deepEqual(
    spans.map(({ status, attributes }) => [status.code, attributes['tslock.result']]),
    [
      [SpanStatusCode.ERROR, 'failed'],
      [SpanStatusCode.ERROR, 'lost'],
    ],
  );
  assert.equal(spans[0].events[0].attributes['exception.type'], 'SyntaxError');
});
