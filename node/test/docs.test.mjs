import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { examples, runModule, serve } from './support.mjs';

const { url, servers } = await serve('memcached');
const env = { TSLOCK_URL: `${url}?timeout=20s`, MEMCACHE_SERVERS: servers };

describe('the docs', { concurrency: true }, () => {
  for (const page of ['docs/node.md', 'docs/from-tslock.md']) {
    for (const [index, { source, output }] of examples(page, 'js').entries()) {
      test(`example ${index + 1} of ${page} prints what it says`, async () => {
        assert.notEqual(output, '');
        assert.equal((await runModule(source, { env })).stdout, output);
      });
    }
  }
});
