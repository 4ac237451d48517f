// Replicas of one application, each a process with a real scheduler, on one store.

import { fork } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { connect } from 'tslock';
import { eventually } from './support.mjs';

/** No machine's zone, and with an offset that is not whole hours. */
export const ZONE = 'Asia/Kathmandu';
export const DAY = 24 * 3600_000;

export const label = (time) => new Date(time).toISOString().replace('.000', '');

/** A whole second, about `seconds` from now. */
export const fromNow = (seconds) => (Math.ceil(Date.now() / 1000) + seconds) * 1000;

/** A job that is due at `time`. With `onlyThatDay`, both of its day fields are set. */
export function dueAt(name, time, { onlyThatDay, ...rest } = {}) {
  const local = new Date(time + (5 * 60 + 45) * 60_000);
  const clock = `${local.getUTCSeconds()} ${local.getUTCMinutes()} ${local.getUTCHours()}`;
  const days = onlyThatDay ? `${local.getUTCDate()} * ${local.getUTCDay()}` : '* * *';
  return { name, cron: `${clock} ${days}`, timezone: ZONE, ...rest };
}

export class Replicas {
  /** What all of them have reported, each with its `replica`. */
  heard = [];
  live = [];
  stderr = '';

  constructor(t, adapter, url, environment) {
    const own = `${url}?timeout=20s&env=${randomUUID()}`;
    this.adapter = adapter;
    this.client = connect(own);
    this.env = {
      ...process.env,
      NODE_TEST_CONTEXT: undefined,
      TZ: 'America/New_York',
      TSLOCK_URL: own,
      ...environment,
    };
    t.after(() => this.stopAll('SIGKILL'));
  }

  /** Loading takes long on a busy machine, so a test chooses its times after this. */
  async load(count = 3) {
    const loaded = Array.from({ length: count }, () => {
      const options = { env: this.env, execArgv: [], stdio: ['ignore', 'ignore', 'pipe', 'ipc'] };
      const replica = fork(new URL('replica.mjs', import.meta.url), [this.adapter], options);
      replica.on('message', (message) => this.heard.push({ ...message, replica }));
      replica.stderr.on('data', (text) => {
        this.stderr += text;
      });
      return Object.assign(replica, { ended: once(replica, 'exit') });
    });
    this.live.push(...loaded);
    await this.#each(loaded, 'loaded');
    return loaded;
  }

  async start(jobs, replicas = this.live) {
    for (const replica of replicas) replica.send(jobs);
    await this.#each(replicas, 'ready');
  }

  /** Gives the job a history: the due time before `due` was done. */
  async ranBefore(name, due) {
    const options = { due: new Date(due - DAY), nextDue: new Date(due), timezone: ZONE };
    await this.client.executeWithLock(name, () => {}, options);
  }

  runs(name) {
    return this.heard.filter((it) => it.kind === 'start' && it.name === name);
  }

  occurrences(name) {
    return this.runs(name).map((run) => run.occurrence);
  }

  /** Each job's state, by a replica's own clock. */
  async states() {
    const before = this.heard.length;
    const answer = () => this.heard.slice(before).find((it) => it.kind === 'health');
    this.live[0].send('check');
    await eventually(answer);
    return Object.fromEntries(answer().jobs.map((job) => [job.name, job.state]));
  }

  /** Resolves to the signal that ended it. */
  async stop(replica, signal = 'SIGTERM') {
    replica.kill(signal);
    const [, endedBy] = await replica.ended;
    this.live = this.live.filter((other) => other !== replica);
    // libfaketime leaves these behind, and then fails in the next process to get this id.
    for (const name of ['faketime_shm', 'sem.faketime_sem']) {
      rmSync(`/dev/shm/${name}_${replica.pid}`, { force: true });
    }
    return endedBy;
  }

  stopAll(signal) {
    return Promise.all(this.live.map((replica) => this.stop(replica, signal)));
  }

  #each(replicas, kind) {
    const hasSaid = (replica) => {
      if (replica.exitCode !== null) throw new Error(`a replica ended: ${this.stderr}`);
      return this.heard.some((it) => it.replica === replica && it.kind === kind);
    };
    return eventually(() => replicas.every(hasSaid), 120_000);
  }
}
