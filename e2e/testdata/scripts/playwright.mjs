import assert from 'node:assert/strict';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { chromium } from 'playwright-core';

const site = process.argv[2];
const browser = await chromium.connectOverCDP(process.env.BELAY_CDP_URL);
const fresh = await browser.newContext({ viewport: { width: 500, height: 600 }, locale: 'de-DE', permissions: ['geolocation'], httpCredentials: { username: 'kim', password: 'mine' } });
for (const context of [browser.contexts()[0], fresh]) {
  const page = await context.newPage();
  await page.goto(site);
  assert.deepEqual(await context.cookies(), []);
  await context.addCookies([{ name: 'theme', value: 'dark', url: site }]);
  assert.equal(await page.evaluate(() => document.cookie), 'theme=dark');

  await page.locator('#note').pressSequentially('two words');
  assert.equal(await page.inputValue('#note'), 'two words');
  await page.dragAndDrop('#from', '#to');
  assert.equal(await page.textContent('#to'), 'Moved');

  const frame = page.frameLocator('iframe');
  await frame.getByText('Overview').click();
  await frame.getByText('The quarter closed well').waitFor();
  const [popup] = await Promise.all([page.waitForEvent('popup'), page.click('#tab')]);
  await popup.getByText('The quarter closed well').waitFor();
  await popup.close();

  const [download] = await Promise.all([page.waitForEvent('download'), page.click('#bill')]);
  assert.equal(readFileSync(await download.path(), 'utf8'), 'forty');
  const [chooser] = await Promise.all([page.waitForEvent('filechooser'), page.click('#file')]);
  await chooser.setFiles('scan.txt');
  assert.equal(await page.$eval('#file', (input) => input.files[0].text()), 'a scan');

  let said;
  page.once('dialog', (dialog) => { said = dialog.message(); dialog.accept(); });
  await page.click('#go');
  assert.equal(said, 'Hello');
  const [worker] = await Promise.all([page.waitForEvent('worker'), page.evaluate(() => void new Worker('/job.js'))]);
  assert.equal(await worker.evaluate(() => fetch('/bill.txt').then((r) => r.text())), 'forty');
  assert.equal((await page.screenshot({ fullPage: true })).toString('latin1', 1, 4), 'PNG');
  assert.equal((await page.pdf()).toString('latin1', 1, 4), 'PDF');
  assert.ok((await (await context.newCDPSession(page)).send('Performance.getMetrics')).metrics);

  await context.route('https://mocked.example/**', (route) => route.fulfill({ contentType: 'text/html', body: '<button>made up</button>' }));
  await page.goto('https://mocked.example/');
  assert.equal(await page.textContent('body'), 'made up');
  await page.click('button');
  await page.goBack();
  await assert.rejects(page.goto('https://unlisted.example/'), /Skipped/);
  assert.equal(await page.goto(site + '/members').then((reply) => reply.ok(), () => false), context === fresh);
}
assert.equal(await fresh.pages()[0].evaluate(() => `${innerWidth} ${navigator.language}`), '500 de-DE');

const page = await fresh.newPage();
await page.goto(site);
await page.goto(await fresh.pages()[0].evaluate(() => URL.createObjectURL(new Blob(['<input type=file webkitdirectory>'], { type: 'text/html' }))));
mkdirSync('scans/march', { recursive: true });
writeFileSync('scans/march/a.txt', 'one');
await page.setInputFiles('input', 'scans');
assert.equal(await page.$eval('input', (input) => input.files[0].webkitRelativePath), 'scans/march/a.txt');
const local = await (await chromium.connectOverCDP(process.env.BELAY_CDP_URL, { isLocal: true })).newPage();
await local.setContent('<input type=file>');
await assert.rejects(local.setInputFiles('input', process.argv[1]), /outside the workspace/);
await local.context().browser().close();
await assert.rejects(browser.newContext({ proxy: { server: site } }), /Refused/);
await browser.close();
console.log('all held');
