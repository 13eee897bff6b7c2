// Lets a test drive Chromium: each line of input is an action and its arguments, as a JSON array.
// Usage: browser.mjs CHROMIUM, with playwright-core on NODE_PATH.

import { createRequire } from "node:module";
import { createInterface } from "node:readline";

// The address bar's pop-ups double the cost of a start. This list replaces Playwright's,
// so it repeats those that keep Chromium off the network and its clicks reliable.
const UNWANTED = [
  "WebUIOmniboxPopup", "WebUIOmniboxAimPopup", "AimEnabled", "MediaRouter", "OptimizationHints",
  "NetworkTimeServiceQuerying", "PreconnectToSearch", "HttpsUpgrades", "PaintHolding",
  "AvoidUnnecessaryBeforeUnloadCheckSync", "DestroyProfileOnBrowserClose",
];
const browser = await createRequire(import.meta.url)("playwright-core").chromium.launch({
  executablePath: process.argv[2],
  args: [
    "--disable-gpu", "--disable-quic", `--disable-features=${UNWANTED}`,
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
  ],
});
const context = await browser.newContext({
  viewport: { width: 1360, height: 900 },
  permissions: ["clipboard-read", "clipboard-write"],
});
context.setDefaultTimeout(80000);

const [incidents, requests] = [[], []];
context.on("request", (request) => requests.push(request.url()));
context.on("weberror", (error) => incidents.push(error.error().message));
context.on("console", (said) => {
  // Tests have tokens refused and servers stopped on purpose.
  const isExpected = /status of 40[139]|net::ERR_/.test(said.text());
  if (said.type() === "error" && !isExpected) incidents.push(said.text());
});

let page = await context.newPage();
const actions = {
  open: (url) => page.goto(url).then(() => null),
  back: () => page.goBack().then(() => null),
  reload: () => page.reload().then(() => null),
  async tab(number) {
    page = context.pages()[number] ?? (await context.newPage());
    await page.bringToFront();
  },
  click: (selector) => page.locator(selector).first().click(),
  // Opens a link in a new tab, and goes to that.
  async aside(selector) {
    const opened = context.waitForEvent("page");
    await page.locator(selector).first().click({ button: "middle" });
    page = await opened;
    await page.bringToFront();
  },
  resize: (width, height) => page.setViewportSize({ width, height }),
  fill: (selector, text) => page.fill(selector, text),
  press: (key) => page.keyboard.press(key),
  type: (text) => page.keyboard.insertText(text),
  texts: (selector) => page.locator(`${selector} >> visible=true`).allTextContents(),
  evaluate: (expression) => page.evaluate(expression),
  offline: (isOffline) => context.setOffline(isOffline),
  // As a proxy would that serves the console under this prefix, and nothing beside it.
  async prefix(prefix) {
    await context.route("**", (route) => {
      const url = route.request().url();
      return url.includes(prefix) ? route.continue({ url: url.replace(prefix, "/") }) : route.abort();
    });
  },
  log: () => ({ incidents, requests }),
  async photograph(path, colorScheme, width) {
    await page.emulateMedia({ colorScheme });
    await page.setViewportSize({ width, height: 900 });
    await page.mouse.move(0, 0);
    await page.screenshot({ path, fullPage: true });
    return page.evaluate(`({
      ground: getComputedStyle(document.documentElement).backgroundColor,
      fits: [...document.querySelectorAll("html, .card")].every((it) => it.scrollWidth <= it.clientWidth),
    })`);
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const [action, ...args] = JSON.parse(line);
  try {
    console.log(JSON.stringify({ result: await actions[action](...args) }));
  } catch ({ message }) {
    console.log(JSON.stringify({ error: message }));
  }
}
await browser.close();
