// A host for MCP Apps: the official bridge in a page of Chromium, with the app in a sandboxed frame.

import { createRequire } from "node:module";

const require = createRequire(import.meta.url);

// Runs in the page.
async function embed({ html, input, result }) {
  const { AppBridge, PostMessageTransport } = globalThis.Apps;
  const frame = document.createElement("iframe");
  frame.sandbox = "allow-scripts";
  frame.style = "display: block; width: 100%; border: 0";
  document.body.append(frame);
  const host = { name: "test", version: "1" };
  const bridge = new AppBridge(null, host, { serverTools: {} }, { hostContext: { theme: "light" } });
  bridge.oncalltool = globalThis.callTool;
  bridge.onsizechange = ({ height }) => (frame.style.height = `${height}px`);
  bridge.oninitialized = async () => {
    await bridge.sendToolInput({ arguments: input });
    await bridge.sendToolResult(result);
  };
  await bridge.connect(new PostMessageTransport(frame.contentWindow, frame.contentWindow));
  globalThis.bridge = bridge;
  frame.srcdoc = html;
}

// Runs in the frame.
function read() {
  const named = [...document.querySelectorAll("[id]")];
  return {
    ...Object.fromEntries(named.map((element) => [element.id, element.textContent])),
    tags: [...document.body.querySelectorAll("*")].map((element) => element.localName).join(),
    fits: document.documentElement.scrollWidth <= innerWidth
      && Math.abs(document.body.offsetHeight - innerHeight) <= 1,
    paper: getComputedStyle(document.querySelector("main")).backgroundColor,
  };
}

export async function openCard(client, { chromium, tool, input, result }) {
  const { tools } = await client.listTools();
  const ui = (name) => tools.find((listed) => listed.name === name)._meta.ui;
  const { contents } = await client.readResource({ uri: ui(tool).resourceUri });
  const bridge = require("esbuild").buildSync({
    entryPoints: ["@modelcontextprotocol/ext-apps/app-bridge"],
    nodePaths: [process.env.NODE_PATH],
    bundle: true,
    globalName: "Apps",
    write: false,
  });

  const browser = await require("playwright-core").chromium.launch({
    executablePath: chromium,
    args: ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"],
  });
  const page = await browser.newPage({ deviceScaleFactor: 2 });
  const incidents = [];
  page.on("request", (request) => incidents.push(`request for ${request.url()}`));
  page.on("pageerror", (error) => incidents.push(error.message));
  page.on("console", (said) => said.type() === "error" && incidents.push(said.text()));
  await page.exposeFunction("callTool", ({ name, arguments: given }) => {
    if (!ui(name).visibility.includes("app")) incidents.push(`call of ${name}`);
    return client.callTool({ name, arguments: given });
  });
  await page.setContent("<!doctype html><body style='margin: 0; padding: 16px'>");
  await page.addScriptTag({ content: bridge.outputFiles[0].text });
  await page.evaluate(embed, { html: contents[0].text, input, result });
  const frame = page.frameLocator("iframe");
  // Not the body, which the frame has before the card is in it.
  const look = async () => ({ ...(await frame.locator("main").evaluate(read)), incidents });

  async function photograph({ theme, width, path }) {
    await page.setViewportSize({ width, height: 900 });
    await page.evaluate((theme) => {
      document.documentElement.style.colorScheme = theme;
      globalThis.bridge.setHostContext({ theme });
    }, theme);
    await frame.locator(`html[style*="color-scheme: ${theme}"]`).waitFor();
    while (!(await look()).fits);
    await page.locator("body").screenshot({ path, animations: "disabled" });
    return look();
  }
  return { look, photograph, close: () => browser.close() };
}
