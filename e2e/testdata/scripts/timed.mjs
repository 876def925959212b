// An ordinary script, which prints the total time of each kind of step. Given a Chromium, it launches that.
import { chromium } from 'playwright-core';

const [site, rounds, executablePath] = process.argv.slice(2);
const steps = {
  goto: (page) => page.goto(site),
  read: async (page) => { for (let i = 0; i < 10; i++) await page.locator('td').nth(i).textContent(); },
  fill: (page) => page.fill('#q', 'toner'),
  click: (page) => page.click('#go').then(() => page.getByText('The quarter closed well').waitFor()),
  screenshot: (page) => page.screenshot(),
  link: (page) => page.click('#next').then(() => page.waitForURL('**/report')),
};
const browser = await (executablePath
  ? chromium.launch({ executablePath, args: ['--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1'] })
  : chromium.connectOverCDP(process.env.BELAY_CDP_URL));
const page = await browser.newPage();
const took = {};
for (let round = 0; round < rounds; round++) {
  for (const [name, step] of Object.entries(steps)) {
    const start = performance.now();
    await step(page);
    took[name] = (took[name] ?? 0) + performance.now() - start;
  }
}
console.log(JSON.stringify(took));
await browser.close();
