// dynalite, behind what it lacks: signatures, a policy, throttling, a clock that can be moved, and
// the services that issue credentials. Every key is made up.
//
//     node front.cjs PORT FOLDER [CERTIFICATE KEY]

const { createHash, createHmac } = require('node:crypto');
const { readFileSync } = require('node:fs');
const { Readable } = require('node:stream');
const { buffer } = require('node:stream/consumers');
const dynalite = require('dynalite');

const [port, path, certificate, key] = process.argv.slice(2);
const store = dynalite({ path, createTableMs: 0 });
const state = {
  // By access key. One with a `token` is temporary, and runs out after so many `uses`.
  keys: { AKIDMADEUP: { secret: 's3cr@t/pass' } },
  policy: null,
  clockAheadMs: 0,
  // The next replies, each as [status, body], in place of dynalite's.
  replies: [],
  calls: [],
};

const sha256 = (data) => createHash('sha256').update(data).digest('hex');
const refusal = (name, message) => [400, { __type: `aws#${name}Exception`, message }];

function refuseSignature({ headers }, body) {
  const given = /Credential=(\w+)\/(\S+), SignedHeaders=(\S+), Signature=(\w+)/;
  const [, id, scope, names, signature] = given.exec(headers.authorization);
  const known = state.keys[id];
  if (!known || known.token !== headers['x-amz-security-token']) {
    return refusal('UnrecognizedClient', 'The security token is invalid');
  }
  if (known.token && known.uses-- <= 0) return refusal('ExpiredToken', 'The token is expired');
  const stamp = headers['x-amz-date'];
  const time = Date.parse(stamp.replace(/(....)(..)(..T..)(..)(..Z)/, '$1-$2-$3:$4:$5'));
  if (Math.abs(Date.now() + state.clockAheadMs - time) > 15 * 60_000) {
    return refusal('InvalidSignature', 'Signature expired');
  }
  const lines = names.split(';').map((name) => `${name}:${headers[name]}\n`);
  const request = ['POST', '/', '', lines.join(''), names, sha256(body)].join('\n');
  const text = ['AWS4-HMAC-SHA256', stamp, scope, sha256(request)].join('\n');
  const steps = [stamp.slice(0, 8), 'eu-west-1', 'dynamodb', 'aws4_request', text];
  const sign = (secret, step) => createHmac('sha256', secret).update(step).digest();
  if (steps.reduce(sign, `AWS4${known.secret}`).toString('hex') === signature) return null;
  return refusal('InvalidSignature', `The signature does not match: '${request}'`);
}

function refuseAction(action, { TableName, RequestItems }) {
  const arn = `arn:aws:dynamodb:eu-west-1:*:table/${TableName ?? Object.keys(RequestItems)}`;
  const allows = (it) => it.Resource === arn && it.Action.includes(`dynamodb:${action}`);
  if (!state.policy || state.policy.Statement.some(allows)) return null;
  return refusal('AccessDenied', `User is not authorized to perform: dynamodb:${action}`);
}

function issue() {
  const id = `ASIAMADEUP${Object.keys(state.keys).length}`;
  state.keys[id] = { secret: `s3cret-${id}`, token: `s3cret-token-${id}`, uses: 4 };
  const { secret: SecretAccessKey, token } = state.keys[id];
  const Expiration = new Date(Date.now() + 3_600_000).toISOString();
  return { AccessKeyId: id, SecretAccessKey, Token: token, SessionToken: token, Expiration };
}

function assumeRole(form) {
  if (form.get('WebIdentityToken') !== 'identity') return [403, 'wrong token'];
  const fields = Object.entries(issue()).map(([name, value]) => `<${name}>${value}</${name}>`);
  const wrap = (inner, name) => `<${name}>${inner}</${name}>`;
  const names = ['Result', 'Response'].map((end) => `AssumeRoleWithWebIdentity${end}`);
  return [200, ['Credentials', ...names].reduce(wrap, fields.join(''))];
}

// The reply, or null if it is dynalite's to give.
function answer(request, body) {
  const { pathname, search } = new URL(request.url, 'http://front');
  if (pathname === '/state') return [200, Object.assign(state, JSON.parse(body))];
  if (pathname === '/admin') return null;
  if (pathname === '/sts/') return assumeRole(new URLSearchParams(search || `${body}`));
  if (pathname === '/container') {
    return request.headers.authorization === 'container' ? [200, issue()] : [403, 'wrong token'];
  }
  const action = request.headers['x-amz-target'].split('.')[1];
  state.calls = [...state.calls.slice(-999), action];
  const refused = refuseSignature(request, body) ?? refuseAction(action, JSON.parse(body));
  return refused ?? state.replies.shift() ?? (action === 'UpdateTimeToLive' ? [200, {}] : null);
}

async function serve(request, response) {
  const body = await buffer(request).catch(() => null);
  if (!body) return;
  const reply = answer(request, body);
  response.setHeader('Date', new Date(Date.now() + state.clockAheadMs).toUTCString());
  if (reply) {
    const [status, content] = reply;
    response.statusCode = status;
    response.end(typeof content === 'string' ? content : JSON.stringify(content));
  } else {
    const again = { method: 'POST', url: '/', headers: request.headers };
    store.emit('request', Object.assign(Readable.from([body]), again), response);
  }
}

const tls = certificate && { cert: readFileSync(certificate), key: readFileSync(key) };
const server = require(tls ? 'node:https' : 'node:http').createServer({ ...tls }, serve);
server.keepAliveTimeout = 0;
// A client that has hung up still gets its request carried out.
server.httpAllowHalfOpen = true;
server.listen(Number(port), '127.0.0.1');
