// belay run -- node pay.mjs https://vendor.example/bills
import puppeteer from 'puppeteer-core';

// In place of puppeteer.launch(). With no protocol timeout, a click waits as long as its card does.
const browser = await puppeteer.connect({ browserWSEndpoint: process.env.BELAY_CDP_URL, protocolTimeout: 0 });
const page = await browser.newPage();
await page.goto(process.argv[2]);
console.log(await page.$eval('h1', (heading) => heading.textContent));
try {
  await page.click('form button'); // waits for a person
  const status = await page.waitForSelector('[role=status]');
  console.log(await status.evaluate((element) => element.textContent));
} catch (error) {
  console.log(`Not paid. ${error.message}`);
}
await browser.close();
