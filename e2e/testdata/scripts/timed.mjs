// Takes the same steps behind belay and in a plain Chromium, in turns, and prints the total time of each kind.
import { chromium } from 'playwright-core';

const [site, executablePath, rounds] = process.argv.slice(2);
const steps = {
  goto: (page) => page.goto(site),
  read: async (page) => { for (let i = 0; i < 10; i++) await page.locator('td').nth(i).textContent(); },
  fill: (page) => page.fill('#q', 'toner'),
  click: (page) => page.click('#go').then(() => page.getByText('The quarter closed well').waitFor()),
  screenshot: (page) => page.screenshot(),
  link: (page) => page.click('#next').then(() => page.waitForURL('**/report')),
};
const starts = [
  async () => (await chromium.connectOverCDP(process.env.BELAY_CDP_URL)).contexts()[0],
  async () => (await chromium.launch({ executablePath, args: ['--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'] })).newContext(),
];
const took = {};
async function time(name, side, step) {
  const start = performance.now();
  const result = await step();
  (took[name] ??= [0, 0])[side] += performance.now() - start;
  return result;
}
const pages = [];
for (const [side, start] of starts.entries()) {
  pages.push(await time('start', side, async () => (await start()).newPage()));
  await pages[side].setViewportSize({ width: 1280, height: 720 });
}
for (let round = 0; round < rounds; round++) {
  for (const side of round % 2 ? [0, 1] : [1, 0]) {
    for (const [name, step] of Object.entries(steps)) await time(name, side, () => step(pages[side]));
  }
}
console.log(JSON.stringify(took));
for (const page of pages) await page.context().browser().close();
