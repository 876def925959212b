import assert from 'node:assert/strict';
import { existsSync, readFileSync, rmSync, statSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import puppeteer from 'puppeteer-core';

const site = process.argv[2];
const browser = await puppeteer.connect({ browserWSEndpoint: process.env.BELAY_CDP_URL });
const saved = 'bill.txt';
for (const context of [browser.defaultBrowserContext(), await browser.createBrowserContext()]) {
  const page = await context.newPage();
  await page.setRequestInterception(true);
  page.on('request', (request) => (request.url().endsWith('/mocked') ? request.respond({ body: 'made up' }) : request.continue()));
  await page.goto(site, { waitUntil: 'networkidle0' });
  assert.equal(await page.evaluate(() => fetch('/mocked', { method: 'POST' }).then((r) => r.text())), 'made up');
  await page.type('#note', 'two words');
  assert.equal(await page.$eval('#note', (input) => input.value), 'two words');

  const frame = page.frames()[1];
  await Promise.all([frame.waitForNavigation(), frame.click('a')]);
  assert.match(await frame.content(), /The quarter closed well/);

  await page.click('#bill');
  while (!existsSync(saved) || readFileSync(saved, 'utf8') !== 'forty') await sleep(10);
  rmSync(saved);
  await (await page.$('#file')).uploadFile('scan.txt');
  assert.equal(await page.$eval('#file', (input) => input.files[0].text()), 'a scan');
  assert.ok(Math.abs(await page.$eval('#file', (input) => input.files[0].lastModified) - statSync('scan.txt').mtimeMs) < 2);
  assert.equal(Buffer.from(await page.screenshot()).toString('latin1', 1, 4), 'PNG');
  assert.match(JSON.stringify(await page.accessibility.snapshot()), /Report/);
  await page.reload();
}

const page = await browser.newPage();
await page.goto(site);
await page.setContent(`<a download="${'Statement '.repeat(9)}.txt" href=/bill.txt>Bill</a><form method=post action=/store/pay><button>Pay</button></form>`);
await page.click('a');
while (!existsSync(`${'Statement '.repeat(9)}.txt`)) await sleep(10);
// A locator tries again until it is stopped. The test counts how often that asked.
const enough = new AbortController();
await page.exposeFunction('tried', (times) => times === 3 && enough.abort());
await page.evaluate(() => { let times = 0; onmousemove = () => tried(++times); });
await assert.rejects(page.locator('button').click({ signal: enough.signal }), /abort/i);
await browser.close();
console.log('all held');
