// belay run -- node pay.mjs https://vendor.example/bills
import { chromium } from 'playwright-core';

const browser = await chromium.connectOverCDP(process.env.BELAY_CDP_URL); // in place of chromium.launch()
const page = await browser.contexts()[0].newPage();
await page.goto(process.argv[2]);
console.log(await page.locator('h1').textContent());
try {
  await page.getByRole('button', { name: 'Pay' }).first().click({ timeout: 0 }); // waits for a person
  console.log(await page.getByRole('status').textContent());
} catch (error) {
  console.log(`Not paid. ${error.message}`);
}
await browser.close();
