// The five steps of BenchmarkFiveStepJob, as a Playwright script.
import { chromium } from 'playwright-core';

const [executablePath, url] = process.argv.slice(2);
const browser = await chromium.launch({ executablePath });
const page = await browser.newPage();
await page.goto(url);
await page.getByRole('link', { name: 'Invoices' }).click();
await page.getByRole('searchbox', { name: 'Search' }).fill('toner');
await page.getByRole('button', { name: 'Find' }).click();
await page.waitForURL('**/found?q=toner');
console.log(await page.locator('table').innerText());
await browser.close();
