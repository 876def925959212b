#!/usr/bin/env node
// Stands in for Claude Code in the guide: it keeps an MCP server's command, and acts on two prompts with no model.
import { spawn, spawnSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { createInterface } from 'node:readline';

const settings = `${process.env.HOME}/.claude.json`;
if (process.argv[2] === 'mcp') {
  writeFileSync(settings, JSON.stringify(process.argv.slice(process.argv.indexOf('--') + 1)));
  process.exit(0);
}

const [program, ...args] = JSON.parse(readFileSync(settings, 'utf8'));
const server = spawn(program, args, { stdio: ['pipe', 'pipe', 'inherit'] });
const replies = createInterface(server.stdout)[Symbol.asyncIterator]();

/** @param {string} method @param {object} params */
async function request(method, params) {
  server.stdin.write(`${JSON.stringify({ jsonrpc: '2.0', id: 1, method, params })}\n`);
  for (;;) {
    const reply = JSON.parse((await replies.next()).value);
    if (!reply.method) return reply.result;
  }
}

await request('initialize', { protocolVersion: '2025-06-18', capabilities: {}, clientInfo: { name: 'claude-code', version: '1' } });
console.log('How can I help?');
let url = '';
for await (const prompt of createInterface(process.stdin)) {
  url = prompt.match(/http:\S+/)?.[0] ?? url;
  if (prompt.includes('curl')) {
    console.log(spawnSync('curl', ['--fail', '--silent', url]).status ? 'curl failed.' : 'curl worked.');
  } else {
    await request('tools/call', { name: 'browser_navigate', arguments: { url } });
    const target = `role=row[text="${prompt.match(/LP-\d+/)}"] >> role=button`;
    console.log((await request('tools/call', { name: 'browser_click', arguments: { target } })).content[0].text);
  }
}
server.stdin.end();
