// `tslock/otel`: each run in a span of the application's own OpenTelemetry SDK.

const { SpanStatusCode, trace } = require('@opentelemetry/api');
const { runnerOf } = require('../client.js');
const { typeOf } = require('../runner.js');

/** @type {typeof import('tslock/otel').instrument} */
function instrument(client, tracerProvider = trace.getTracerProvider()) {
  const tracer = tracerProvider.getTracer('tslock');
  runnerOf(client).around = ({ name, occurrence, attempt }, run) => {
    const attributes = {
      'tslock.name': name,
      'tslock.occurrence': occurrence,
      'tslock.attempt': attempt,
    };
    return tracer.startActiveSpan(name, { attributes }, async (span) => {
      try {
        const ended = await run();
        const { lockLost, isFailure } = ended.outcome;
        const result = lockLost ? 'lost' : isFailure ? 'failed' : 'succeeded';
        span.setAttribute('tslock.result', result);
        if (result !== 'succeeded') span.setStatus({ code: SpanStatusCode.ERROR, message: result });
        return ended;
      } catch (error) {
        if (error instanceof Error) span.recordException(error);
        span.setAttributes({ 'tslock.result': 'failed', 'error.type': typeOf(error) });
        span.setStatus({ code: SpanStatusCode.ERROR });
        throw error;
      } finally {
        span.end();
      }
    });
  };
  return client;
}

module.exports = { instrument };
