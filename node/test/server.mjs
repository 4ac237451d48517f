// A real server from tests/harness, for the tests and the benchmark.

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';

/**
 * @param {string} kind
 * @param {string[]} flags The server's own.
 */
export async function startServer(kind, ...flags) {
  const harness = spawn('python3', ['-B', '-m', 'harness', kind, ...flags], {
    cwd: new URL('../../tests', import.meta.url),
    stdio: ['pipe', 'pipe', 'inherit'],
  });
  const ended = once(harness, 'close');
  const lines = createInterface(harness.stdout)[Symbol.asyncIterator]();
  async function answer() {
    const { value, done } = await lines.next();
    if (done) throw new Error(`the harness for ${kind} ended; its reason is on stderr`);
    return JSON.parse(value);
  }

  /** @type {{ url: string, addresses: number[] }} */
  const { url, addresses } = await answer();
  return {
    url,
    /** As memjs takes them. */
    servers: addresses.map((port) => `127.0.0.1:${port}`).join(','),
    /** @param {unknown[]} command A method of the harness's server, and its arguments. */
    ask(...command) {
      harness.stdin.write(`${JSON.stringify(command)}\n`);
      return answer();
    },
    async close() {
      harness.stdin.end();
      await ended;
    },
  };
}
