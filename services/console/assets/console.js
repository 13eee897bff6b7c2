// Fetches the view that the address names, and keeps it fresh.

import { act, stopAsking } from "./act.js";
import { morphChildren } from "./morph.js";
import {
  forgetToken, keepToken, shareBetweenTabs, signOutEverywhere, takeSecretFromAddress, token,
} from "./token.js";

// A page is refreshed after SOONEST, and an answer is LATE after that: together, under 5 s.
const [SOONEST, LATE, LATEST, PATIENCE] = [2000, 2500, 15000, 40000];
const REFUSALS = {
  401: "That token was refused. It may have expired or been revoked, or the local stack has restarted.",
  403: "That token lacks the read scope.",
};
const SPENT_LINK = "That link has been used, or has expired. Run wakeline console for another.";
const [view, signIn, refusal, offline, toast] =
  ["view", "sign-in", "refusal", "offline", "toast"].map((id) => document.getElementById(id));

let request, timer, shownAddress, shownAt;
// The tenant of this tab's token, once a view has named it.
let tenant;

const tenantInAddress = () => new URLSearchParams(location.search).get("tenant");

function inTenant(address, name) {
  const url = new URL(address, location);
  if (name) url.searchParams.set("tenant", name);
  else url.searchParams.delete("tenant");
  return url.search;
}

// Nobody keeps a hidden or unanswered page true, so its title must not say that all is well.
function setTitle() {
  const heading = view.querySelector("h1");
  const isUnwatched = document.hidden && heading?.dataset.whenStale;
  const words = offline.hidden ? !isUnwatched && heading?.textContent : "Not up to date";
  document.title = [words, "Wakeline"].filter(Boolean).join(" · ");
}

function warn(problem) {
  const since = view.hasChildNodes() ? ` This is how things stood at ${shownAt.toLocaleTimeString()}.` : "";
  [offline.hidden, offline.textContent] = [false, `${problem}${since}`];
  for (const claim of view.querySelectorAll("[data-when-stale]")) claim.textContent = claim.dataset.whenStale;
  setTitle();
}

function askToSignIn(why = "") {
  forgetToken();
  stopAsking();
  view.replaceChildren();
  [signIn.hidden, offline.hidden, refusal.textContent] = [false, true, why];
  document.title = "Wakeline";
  signIn.elements[0].focus();
}

function show(html) {
  const fresh = new DOMParser().parseFromString(html, "text/html").body;
  // Each address names the tenant, so that it means the same in another tab or to another person.
  const named = fresh.querySelector("[data-tenant]")?.dataset.tenant;
  const isSamePage = shownAddress === location.search;
  if (named) {
    tenant = named;
    for (const name of ["href", "action"]) {
      for (const it of fresh.querySelectorAll(`[${name}^="?"]`)) it.setAttribute(name, inTenant(it.getAttribute(name), named));
    }
    if (named !== tenantInAddress()) history.replaceState(history.state, "", inTenant(location, named));
  }
  if (isSamePage) {
    morphChildren(view, fresh);
  } else {
    const typingIn = view.querySelector("input:focus")?.name;
    view.replaceChildren(...fresh.childNodes);
    if (typingIn) view.querySelector(`input[name="${typingIn}"]`)?.focus();
    scrollTo(0, history.state?.place ?? 0);
    if (!history.state) view.querySelector(".sought")?.scrollIntoView({ block: "nearest" });
  }
  [shownAddress, shownAt, offline.hidden] = [location.search, new Date(), true];
  setTitle();
}

async function refresh() {
  // A late answer must not bring back another address, or another token's data.
  request?.abort();
  clearTimeout(timer);
  if (!token()) return askToSignIn();
  signIn.hidden = true;
  const { signal } = (request = new AbortController());
  const began = performance.now();
  const lateness = setTimeout(() => signal.aborted || warn("Wakeline is slow to answer, or has stopped."), LATE);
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
    const isAlerting = view.querySelector("[role=alert]");
    if (view.querySelector("[data-final]") && !isAlerting) return;
    if (performance.now() - began >= LATE && !isAlerting) warn("Wakeline is slow, so this page is refreshed seldom.");
  } catch {
    if (signal.aborted) return;
    warn("The console does not answer.");
  } finally {
    clearTimeout(lateness);
  }
  // Slow services are asked less often. The warning stays meanwhile.
  const took = performance.now() - began;
  const wait = took < LATE ? SOONEST : Math.min(2 * took, LATEST);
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
  tenant = undefined;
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

// A view arrives after the browser would have restored its place.
history.scrollRestoration = "manual";
function keepPlace() {
  if (shownAddress === location.search) history.replaceState({ place: scrollY }, "");
}

function go(address) {
  keepPlace();
  if (address !== location.href) history.pushState(null, "", address);
  shownAddress = undefined;
  refresh();
}

function say(words) {
  toast.textContent = words;
  toast.animate({ opacity: [0, 1, 1, 1, 1, 1, 0] }, 1200 + 40 * words.length);
}

async function copy(button) {
  try {
    await navigator.clipboard.writeText(button.textContent);
    say("Copied");
  } catch {
    // A page that is not served over TLS has no clipboard.
    getSelection().selectAllChildren(button);
    say("Selected, for you to copy");
  }
}

async function take(button) {
  const done = await act(button, tenant);
  if (done) say(done);
  refresh();
}

view.addEventListener("click", (event) => {
  const [link, button] = ["a", "button"].map((tag) => event.target.closest(tag));
  if (link && !(event.ctrlKey || event.metaKey || event.shiftKey || event.altKey)) {
    event.preventDefault();
    go(new URL(link.getAttribute("href"), location).href);
  } else if (button?.matches(".copy")) {
    copy(button);
  } else if (button?.matches(".act") && event.detail < 2) {
    take(button);
  } else if (button?.matches(".first")) {
    const address = new URL(location);
    address.searchParams.delete("page");
    go(address.href);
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
  // After signing out, the next token may be of any tenant.
  if (tenant) history.replaceState(null, "", location.pathname + inTenant(location));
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
addEventListener("scrollend", keepPlace);
document.addEventListener("visibilitychange", () => {
  if (!token()) return;
  if (document.hidden) setTitle();
  else refresh();
});

// In this order, so that another tab's token cannot take the place of the link's.
await followAddress();
shareBetweenTabs(() => (token() ? tenant : tenantInAddress()), startAfresh);
