// Fetches the view that the address names, and keeps it fresh.

import { morphChildren } from "./morph.js";
import {
  forgetToken, keepToken, shareBetweenTabs, signOutEverywhere, takeSecretFromAddress, token,
} from "./token.js";

const [SOONEST, LATEST, PATIENCE] = [2000, 15000, 40000];
const REFUSALS = {
  401: "That token was refused. It may have expired or been revoked, or the local stack has restarted.",
  403: "That token lacks the read scope.",
};
const SPENT_LINK = "That link has been used, or has expired. Run wakeline console for another.";
const [view, signIn, refusal, offline, toast] =
  ["view", "sign-in", "refusal", "offline", "toast"].map((id) => document.getElementById(id));

let request, timer, shownAddress, shownAt;

function askToSignIn(why = "") {
  forgetToken();
  view.replaceChildren();
  [signIn.hidden, offline.hidden, refusal.textContent] = [false, true, why];
  document.title = "Wakeline";
  signIn.elements[0].focus();
}

function show(html) {
  const fresh = new DOMParser().parseFromString(html, "text/html").body;
  if (shownAddress === location.search) {
    morphChildren(view, fresh);
  } else {
    const typingIn = view.querySelector("input:focus")?.name;
    view.replaceChildren(...fresh.childNodes);
    if (typingIn) view.querySelector(`input[name="${typingIn}"]`)?.focus();
    scrollTo(0, 0);
    view.querySelector(".sought")?.scrollIntoView({ block: "nearest" });
  }
  [shownAddress, shownAt, offline.hidden] = [location.search, new Date(), true];
  document.title = [view.querySelector("h1")?.textContent, "Wakeline"].filter(Boolean).join(" · ");
}

async function refresh() {
  // A late answer must not bring back another address, or another token's data.
  request?.abort();
  clearTimeout(timer);
  if (!token()) return askToSignIn();
  signIn.hidden = true;
  const { signal } = (request = new AbortController());
  const began = performance.now();
  try {
    const response = await fetch(`console/view${location.search}`, {
      headers: { authorization: `Bearer ${token()}` },
      signal: AbortSignal.any([signal, AbortSignal.timeout(PATIENCE)]),
    });
    const html = await response.text();
    signal.throwIfAborted();
    if (response.status in REFUSALS) return askToSignIn(REFUSALS[response.status]);
    if (!response.ok) throw new Error(`status ${response.status}`);
    show(html);
    if (view.querySelector("[data-final]") && !view.querySelector("[role=alert]")) return;
  } catch {
    if (signal.aborted) return;
    const since = view.hasChildNodes() ? ` This is how things stood at ${shownAt.toLocaleTimeString()}.` : "";
    [offline.hidden, offline.textContent] = [false, `The console does not answer.${since}`];
  }
  // Slow services are asked less often.
  const wait = Math.min(Math.max(SOONEST, 4 * (performance.now() - began)), LATEST);
  timer = setTimeout(() => document.hidden || refresh(), wait);
}

function startAfresh() {
  view.replaceChildren();
  refresh();
}

async function signInWith(kind, secret) {
  request?.abort();
  clearTimeout(timer);
  forgetToken();
  view.replaceChildren();
  const refusals = kind === "code" ? { 401: SPENT_LINK } : REFUSALS;
  if (/[^ -~]/.test(secret)) return askToSignIn(refusals[401]);
  try {
    const response = await fetch(`console/${kind}`, {
      method: "POST",
      headers: { authorization: `Bearer ${secret}` },
      signal: AbortSignal.timeout(PATIENCE),
    });
    if (!response.ok) return askToSignIn(refusals[response.status] ?? "The services do not answer.");
    keepToken(await response.text());
  } catch {
    return askToSignIn("The console does not answer.");
  }
  refresh();
}

async function followAddress() {
  const secret = takeSecretFromAddress();
  if (secret) await signInWith(...secret);
  else refresh();
}

function go(address) {
  if (address !== location.href) history.pushState(null, "", address);
  shownAddress = undefined;
  refresh();
}

async function copy(button) {
  try {
    await navigator.clipboard.writeText(button.textContent);
    toast.textContent = "Copied";
  } catch {
    // A page that is not served over TLS has no clipboard.
    getSelection().selectAllChildren(button);
    toast.textContent = "Selected, for you to copy";
  }
  toast.animate({ opacity: [0, 1, 1, 1, 1, 1, 0] }, 1600);
}

view.addEventListener("click", (event) => {
  const [link, button] = ["a", "button"].map((tag) => event.target.closest(tag));
  if (link && !(event.ctrlKey || event.metaKey || event.shiftKey || event.altKey)) {
    event.preventDefault();
    go(new URL(link.getAttribute("href"), location).href);
  } else if (button?.matches(".copy")) {
    copy(button);
  } else if (button?.id === "sign-out") {
    signOutEverywhere();
    refresh();
  }
});

view.addEventListener("submit", (event) => {
  event.preventDefault();
  const address = new URL(event.target.action);
  for (const [name, value] of new FormData(event.target)) {
    if (value.trim()) address.searchParams.set(name, value.trim());
  }
  go(address.href);
});

signIn.addEventListener("submit", (event) => {
  event.preventDefault();
  signInWith("token", signIn.elements[0].value.trim());
  signIn.reset();
});

addEventListener("keydown", (event) => {
  const search = document.getElementById("search");
  if (event.key !== "/" || event.target.matches("input") || !search) return;
  event.preventDefault();
  search.focus();
  search.select();
});

// This also fires when a link that differs only in its secret is opened in this tab.
addEventListener("popstate", followAddress);
document.addEventListener("visibilitychange", () => !document.hidden && token() && refresh());

// In this order, so that another tab's token cannot take the place of the link's.
await followAddress();
shareBetweenTabs(startAfresh);
