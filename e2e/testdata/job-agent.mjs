// An agent for a command job. It tries to pay over MCP, and says what else it can see.
import { existsSync } from 'node:fs';

const { BELAY_MCP_URL, SITE, BESIDE, KEY, OTHER } = process.env;
const headers = new Headers({ 'content-type': 'application/json', accept: 'application/json, text/event-stream' });
let id = 0;

/** @param {string} method @param {object} params */
async function request(method, params) {
  const reply = await fetch(String(BELAY_MCP_URL), { method: 'POST', headers, body: JSON.stringify({ jsonrpc: '2.0', id: ++id, method, params }) });
  const session = reply.headers.get('mcp-session-id');
  if (session) headers.set('mcp-session-id', session);
  await reply.text();
}

await request('initialize', { protocolVersion: '2025-06-18', capabilities: {}, clientInfo: { name: 'job-agent', version: '1' } });
await request('tools/call', { name: 'browser_navigate', arguments: { url: SITE } });
await request('tools/call', { name: 'browser_click', arguments: { target: 'button' } });

console.log('home:', existsSync(`${BESIDE}/belay.yaml`) ? 'visible' : 'hidden');
console.log('site:', await fetch(String(SITE)).then(() => 'reachable', () => 'unreachable'));
console.log('other:', OTHER);
console.log('key:', KEY?.length, KEY);
