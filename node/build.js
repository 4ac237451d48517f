// Builds the addon and puts it where the loader looks. Its arguments go to `cargo build`.

const { spawnSync } = require('node:child_process');
const { copyFileSync, renameSync } = require('node:fs');
const { join } = require('node:path');

const build = [
  'build',
  '--locked',
  '-p',
  'tslock-node',
  '--message-format=json-render-diagnostics',
];
const cargo = spawnSync(process.env.CARGO ?? 'cargo', [...build, ...process.argv.slice(2)], {
  cwd: join(__dirname, '..'),
  stdio: ['ignore', 'pipe', 'inherit'],
  encoding: 'utf8',
  maxBuffer: Infinity,
});
if (cargo.error) {
  console.error(`tslock is built from source, and needs Rust's cargo: ${cargo.error.message}`);
}
if (cargo.status !== 0) process.exit(1);

const artifact = cargo.stdout
  .trim()
  .split('\n')
  .map((line) => JSON.parse(line))
  .findLast((message) => message.target?.name === 'tslock_node' && message.filenames);

// Writing over the file in place would crash any process that has it loaded.
const draft = join(__dirname, `tslock.${process.pid}.node`);
copyFileSync(artifact.filenames[0], draft);
renameSync(draft, join(__dirname, 'tslock.node'));
